"""Segment Policy Optimization (2025, arXiv 2505.23564), as its code has it."""

from dataclasses import replace
from typing import Any

from course.credit.advantages import whiten
from course.credit.context import Context
from course.credit.needs import require_one_row
from course.credit.token_level.vineppo import VinePPO
from course.episodes import Episodes, PerToken, TokenIds, TokenMask
from course.errors import require_whole
from course.losses import average_weights
from course.plumbing.limits import MOST_TOKENS

SURE = 0.9  # A token at least this likely gets no credit, and is no place for a cut.


def is_unsure(episodes: Episodes) -> TokenMask:
    return episodes.mask & (episodes.logprobs.exp() < SURE)


def cut_by_doubt(unsure: TokenMask, interval: int) -> TokenIds:
    """Number the segments. A new one begins at every `interval`-th unsure token."""
    return (unsure.cumsum(dim=1) - 1).clamp(min=0) // interval


class SPO(VinePPO):
    """VinePPO with its cuts, and its credit, only where the policy was unsure.

    interval  unsure tokens in each segment
    """

    departs = "We know of no departure from the code's rule."
    needs = "one row"

    def __init__(self, interval: int = 5, **options: Any) -> None:
        super().__init__(**options)
        require_whole("interval", interval, 1, MOST_TOKENS)
        self.interval, self.whiten_unsure, self.whiten = interval, self.whiten, False

    def prepare(self, context: Context) -> None:
        require_one_row(self, context, "a way to restart from any token")

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        unsure = is_unsure(episodes)
        cut = replace(episodes, step_ids=cut_by_doubt(unsure, self.interval))
        advantages = super().credit(cut, context) * unsure
        if not self.whiten_unsure:
            return advantages
        return whiten(advantages, unsure & self.credited(cut, context))

    def loss_weights(self, episodes: Episodes, context: Context) -> PerToken:
        return average_weights(is_unsure(episodes), self.loss.average, episodes.max_tokens)
