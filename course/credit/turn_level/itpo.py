"""ITPO (2026, arXiv 2603.23550), after its code.

There the second policy learns from a batch before it scores it, and here afterwards. Its script
sets `ratio_weight` to 0.01, and adds a penalty on length that we leave out.
"""

from typing import Any

import torch
import torch.nn.functional as F

from course.credit.advantages import returns_to_go, whiten
from course.credit.companions import WithSecondPolicy
from course.credit.context import Context
from course.credit.groups import PerEpisode, group_sizes
from course.credit.timeline import Along, steps_of, tokens_of
from course.episodes import Episodes, PerToken, sum_within
from course.errors import require_flag, require_number
from course.losses import LossSettings


def shared_out(rewards: PerEpisode, scores: Along, lengths: Along, temperature: float) -> Along:
    """Divide each outcome among its turns, by a softmax of their mean token scores."""
    logits = scores / lengths.clamp(min=1) * lengths[lengths > 0].mean() / temperature
    return rewards[:, None] * logits.masked_fill(lengths == 0, -torch.inf).softmax(dim=1)


class ITPO(WithSecondPolicy):
    """Fit a second policy's summed log-ratios to the outcome, and share the reward by them.

    normalised    divide the outcome among the turns; if false, the log-ratios are the rewards
    temperature   of the softmax that divides it
    ratio_weight  the scale of the log-ratios in the second policy's loss
    """

    departs = (
        "There the second policy learns from a batch before it scores that batch. Ours learns "
        "afterwards, with five times the weight on the log-ratios and no penalty on length."
    )
    default_task = "text_world"
    loss = LossSettings(average="token")

    def __init__(
        self,
        normalised: bool = True,
        temperature: float = 0.4,
        ratio_weight: float = 0.05,
        **loss_options: Any,
    ) -> None:
        super().__init__(**loss_options)
        require_flag("normalised", normalised)
        require_number("temperature", temperature, 1e-6)
        require_number("ratio_weight", ratio_weight, 1e-9)
        self.normalised, self.temperature, self.ratio_weight = normalised, temperature, ratio_weight

    def log_ratios(self, episodes: Episodes, context: Context) -> PerToken:
        own = context.read(self.companion.model.logprobs, episodes)
        return own - context.score(episodes, reference=True)

    @torch.no_grad()
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        turns, ratios = steps_of(episodes, context.task), self.log_ratios(episodes, context)
        largest = returns_to_go(tokens_of(episodes).totals(ratios)).abs().max()
        rewards = (
            turns.totals(ratios) / largest * (largest > 1e-3) if largest else 0 * turns.lengths
        )
        if self.normalised:
            rewards = shared_out(turns.returns, rewards, turns.lengths, self.temperature)
        size = group_sizes(turns.group_ids)[:, None]
        total = sum_within(rewards.sum(dim=1) / turns.mask.sum(dim=1), turns.group_ids)[:, None]
        compared = (size * rewards - total) / (size - 1).clamp(min=1) * turns.mask
        return whiten(turns.spread(returns_to_go(compared)), episodes.mask)

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        turns = steps_of(episodes, context.task)
        logits = self.ratio_weight * turns.totals(self.log_ratios(episodes, context)).sum(dim=1)
        loss = F.binary_cross_entropy_with_logits(
            logits, episodes.per_episode(episodes.success).float()
        )
        return {"outcome_loss": self.companion.learn(loss)}
