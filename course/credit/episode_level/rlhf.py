"""RL on a learned reward, held near the starting policy by a KL penalty in the reward."""

from collections.abc import Callable

import torch
from pydantic import Field
from torch import Tensor

from course.credit.context import Context
from course.credit.method import Method
from course.episodes import Episodes, PerRow, PerToken
from course.functional.groups import group_sum
from course.functional.rloo import rloo_advantages
from course.losses import LossSettings
from course.plumbing.options import NonNegative


def penalised_rewards(
    rewards: PerRow, logprobs: PerToken, reference_logprobs: PerToken, beta: float
) -> PerRow:
    """Each row's reward minus β times its log-ratio. Both log-probabilities are zero on padding."""
    return rewards - beta * (logprobs - reference_logprobs).sum(dim=1)


class RLHF(Method):
    """RLOO on a reward of your own. The task's is unused."""

    loss = LossSettings(average="constant")

    reward: Callable[[Episodes], Tensor] = Field(description="gives a number for each row")
    penalty: NonNegative = Field(0.0, description="the weight of the KL penalty in the reward")

    @torch.no_grad()
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        rewards = self.reward(episodes)
        if self.penalty:
            reference = context.score(episodes, reference=True)
            rewards = penalised_rewards(rewards, episodes.logprobs, reference, self.penalty)
        returns = episodes.per_episode(group_sum(rewards, episodes.episode_ids))
        group_ids = episodes.per_episode(episodes.group_ids)
        return episodes.broadcast(rloo_advantages(returns, group_ids))
