"""Shapley values, a classical rule, with the team's roles as players."""

import torch
from torch import Tensor

from course.credit.context import Context
from course.credit.multi_agent.roles import PerRole, RoleMethod
from course.credit.shapley import Coalitions, exact_shapley
from course.episodes import Episodes


class ShapleyCredit(RoleMethod):
    """Pay each role its Shapley value, from one replay of every coalition."""

    departs = "It is a classical rule. A missing role passes, and each worth is one sampled replay."

    def role_rewards(self, episodes: Episodes, context: Context) -> PerRole:
        def worth(coalitions: Coalitions) -> Tensor:
            each = [
                episodes.rewards if c.all() else context.without(episodes, c) for c in coalitions
            ]
            return torch.stack(each, dim=1)

        return exact_shapley(worth, episodes.mask.shape[1])
