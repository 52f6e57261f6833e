"""M-GRPO (2025, arXiv 2511.13288), as its code has it."""

import torch

from course.credit.context import Context
from course.credit.multi_agent.roles import PerRole, RoleMethod
from course.episodes import Episodes
from course.tasks.team import PASS


class MGRPO(RoleMethod):
    """Pay each role 1 if the team was right and 0.1 if not, but 0 without a usable message."""

    departs = (
        "It is mostly about roles that are called a varying number of times, which our team does "
        "not test. A pass counts as an unusable message."
    )

    def role_rewards(self, episodes: Episodes, context: Context) -> PerRole:
        return torch.where(episodes.success, 1.0, 0.1)[:, None] * (episodes.tokens != PASS)
