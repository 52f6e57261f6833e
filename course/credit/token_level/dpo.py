"""DPO on a group's won and lost episodes.

"From r to Q*" (Rafailov et al., 2024, arXiv 2404.12358) shows what credit such a policy holds.
"""

from typing import Any

import torch
from torch import Tensor

from course.credit.context import Context
from course.credit.groups import GroupIds, PerEpisode, beats
from course.credit.method import Method
from course.episodes import Episodes, PerToken, sum_within
from course.errors import require_number
from course.losses import LossSettings


def implicit_credit(logprobs: Tensor, reference_logprobs: Tensor, beta: float) -> Tensor:
    """At DPO's optimum, each token's advantage under the best KL-penalised policy."""
    return beta * (logprobs - reference_logprobs)


def pair_weights(rewards: PerEpisode, implicit: PerEpisode, group_ids: GroupIds) -> Tensor:
    """For each winner and loser, how wrong the implicit rewards still are. A mean over pairs."""
    wins = beats(rewards, group_ids)
    return torch.sigmoid(implicit - implicit[:, None]) * wins * len(wins) / wins.sum().clamp(min=1)


class DPO(Method):
    """Train on won and lost pairs by DPO, whose gradient is broadcast credit.

    dpo_beta  the scale of the implicit rewards
    """

    departs = "It is meant for fixed pairs, and ours pairs each fresh group's winners and losers."
    loss = LossSettings(average="constant")

    def __init__(self, dpo_beta: float = 0.1, **loss_options: Any) -> None:
        super().__init__(**loss_options)
        require_number("dpo_beta", dpo_beta, 1e-9)
        self.dpo_beta = dpo_beta

    def weights(self, episodes: Episodes, context: Context) -> Tensor:
        reference = context.score(episodes, reference=True)
        rows = implicit_credit(episodes.logprobs, reference, self.dpo_beta).sum(dim=1)
        parts = episodes.returns, sum_within(rows, episodes.episode_ids), episodes.group_ids
        return self.dpo_beta * pair_weights(*map(episodes.per_episode, parts))

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        weights = self.weights(episodes, context)
        return episodes.broadcast(weights.sum(dim=1) - weights.sum(dim=0))
