"""What the methods for teams share: a reward for each role, compared within that role."""

from abc import abstractmethod

import torch
from jaxtyping import Float, Int
from torch import Tensor

from course.credit.context import Context
from course.credit.episode_level.grpo import grpo_advantages
from course.credit.method import Method
from course.credit.needs import require_team
from course.episodes import Episodes, PerToken

PerRole = Float[Tensor, "episodes roles"]


def within_roles(
    rewards: Tensor, roles: Int[Tensor, "..."], group_ids: Int[Tensor, "..."]
) -> Tensor:
    """Standardise each action's reward among the actions of its role on its problem."""
    rewards, roles, group_ids = torch.broadcast_tensors(rewards, roles, group_ids)
    ids = group_ids * (roles.max() + 1) + roles
    return grpo_advantages(rewards.flatten(), ids.flatten()).view(rewards.shape)


def removal_effects(episodes: Episodes, context: Context) -> PerRole:
    """The team's reward, minus its reward when replayed without each role."""
    everyone_but = ~torch.eye(episodes.mask.shape[1], dtype=torch.bool)
    without = torch.stack([context.without(episodes, present) for present in everyone_but], dim=1)
    return episodes.rewards[:, None] - without


class RoleMethod(Method):
    default_task = "team"
    needs = "a team"

    @abstractmethod
    def role_rewards(self, episodes: Episodes, context: Context) -> PerRole: ...

    def prepare(self, context: Context) -> None:
        require_team(self, context)

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        roles = torch.arange(episodes.mask.shape[1])
        return within_roles(
            self.role_rewards(episodes, context), roles, episodes.group_ids[:, None]
        )
