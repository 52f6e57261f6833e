"""CCPO (2026, arXiv 2603.21563), which asks what would have happened without the planner.

It follows the first release of its code, with the batch's statistics in place of running ones.
"""

import torch

from course.credit.context import Context
from course.credit.multi_agent.roles import PerRole, RoleMethod
from course.episodes import Episodes, PerRow


def gated_rewards(joint: PerRow, solo: PerRow) -> tuple[PerRow, PerRow]:
    """CCPO's rewards for the planner and for the others, from outcomes with and without it."""

    def standardised(values: PerRow) -> PerRow:
        return (values - values.mean()) / (values.std(correction=0) + 1e-6)

    gain = joint - solo
    trust = torch.sigmoid(gain.mean() / (gain.std(correction=0) + 1e-6))
    return standardised(gain).tanh(), trust * standardised(joint) + (1 - trust) * standardised(solo)


class CCPO(RoleMethod):
    """Pay the planner for what the team gains over the others answering without it."""

    departs = "This is the first release, with the batch's statistics in place of running ones."

    def role_rewards(self, episodes: Episodes, context: Context) -> PerRole:
        others = torch.arange(episodes.mask.shape[1]) > 0
        planner, rest = gated_rewards(episodes.rewards, context.without(episodes, others, True))
        return torch.where(others, rest[:, None], planner[:, None])
