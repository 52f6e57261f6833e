"""SHARP (2026, arXiv 2602.08335), from summaries, which do not give the planner's weight."""

from typing import Any

import torch
from torch import Tensor

from course.credit.context import Context
from course.credit.multi_agent.roles import PerRole, RoleMethod, removal_effects
from course.episodes import Episodes
from course.errors import require_number
from course.tasks.team import PASS


def sharp_rewards(
    outcomes: Tensor, effects: PerRole, valid: Tensor, planner_weight: float
) -> PerRole:
    """Role 0 is the planner, who earns from the good that its workers did."""
    planner = planner_weight * effects[:, 1:].clamp(min=0).mean(dim=1, keepdim=True)
    return 0.9 * outcomes[:, None] + 0.9 * torch.cat([planner, effects[:, 1:]], dim=1) + 0.1 * valid


class SHARP(RoleMethod):
    """Mix the shared reward with each worker's difference reward. No Shapley value is computed.

    planner_weight  of the workers' mean gain, in the planner's reward
    """

    departs = (
        "Our sources give neither the planner's weight nor how a worker is removed. We use 1, and "
        "a pass. Despite the name, no Shapley value is computed."
    )

    def __init__(self, planner_weight: float = 1.0, **loss_options: Any) -> None:
        super().__init__(**loss_options)
        require_number("planner_weight", planner_weight, 0)
        self.planner_weight = planner_weight

    def role_rewards(self, episodes: Episodes, context: Context) -> PerRole:
        effects, valid = removal_effects(episodes, context), episodes.tokens != PASS
        return sharp_rewards(episodes.rewards, effects, valid, self.planner_weight)
