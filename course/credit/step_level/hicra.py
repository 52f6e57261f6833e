"""HICRA (2025, arXiv 2509.03646), from summaries. It never changes an advantage's sign."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from course.credit.context import Context
from course.credit.episode_level.dr_grpo import DrGRPO
from course.credit.needs import require_text
from course.episodes import Episodes, PerToken, TokenMask
from course.errors import CourseError, require_number

PLANNING = ("wait", "let me", "let's", "alternatively", "hmm", "check", "first")


def amplified(advantages: PerToken, is_planning: TokenMask, alpha: float) -> PerToken:
    """HICRA: planning tokens gain more and lose less."""
    return advantages + alpha * advantages.abs() * is_planning


def phrase_mask(pieces: Sequence[str], phrases: Sequence[str]) -> list[bool]:
    """Which tokens overlap one of the phrases, in the text that they spell out."""
    text = "".join(pieces).lower()
    pattern = "|".join(rf"\b{re.escape(phrase.lower())}\b" for phrase in phrases)
    spans = [found.span() for found in re.finditer(pattern, text)]
    edges = itertools.pairwise(itertools.accumulate((len(p.lower()) for p in pieces), initial=0))
    return [any(start < b and a < end for start, end in spans) for a, b in edges]


class HICRA(DrGRPO):
    """Favour the tokens of planning phrases.

    alpha    what such a token gains, as a share of its advantage's size
    phrases  those that count as planning
    """

    departs = "The list of phrases is ours."
    needs = "text"

    def __init__(
        self, alpha: float = 0.2, phrases: Sequence[str] = PLANNING, **loss_options: Any
    ) -> None:
        super().__init__(**loss_options)
        require_number("alpha", alpha, 0)
        is_list = isinstance(phrases, list | tuple) and phrases
        if not (is_list and all(isinstance(phrase, str) and phrase for phrase in phrases)):
            raise CourseError(f'phrases must be a list such as ["wait"], not {phrases!r}.')
        self.alpha, self.phrases = alpha, tuple(phrases)

    def prepare(self, context: Context) -> None:
        require_text(self, context, "words in which to find planning phrases")

    def planning(self, episodes: Episodes, context: Context) -> Tensor:
        policy: Any = context.policy
        gap = "" if policy.reads_english else " "  # The tiny models' tokens carry no spaces.
        rows = policy.token_texts(context.task, episodes)
        found = [hit for row in rows for hit in phrase_mask([gap + t for t in row], self.phrases)]
        return episodes.mask.masked_scatter(episodes.mask, torch.tensor(found))

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        advantages = super().credit(episodes, context)
        return amplified(advantages, self.planning(episodes, context), self.alpha)
