"""Scorers: learned estimates of Q, the reward to expect once a step has been taken."""

from abc import ABC, abstractmethod

import torch
from torch import nn

from course.episodes import Episodes, PerStep
from course.plumbing.seeding import seeded
from course.policies.base import Policy
from course.policies.critics import LanguageCritic
from course.policies.language import LanguagePolicy
from course.policies.passes import read_in_passes
from course.policies.reader import distinct_rows
from course.policies.tabular import TabularPolicy

CLOCK_TURNS = 50  # Later turns all look alike to a scorer.
HEAD_WIDTH = 64


class Scorer(nn.Module, ABC):
    learning_rate: float  # A rate for Adam that suits this kind of scorer.

    @abstractmethod
    def forward(self, episodes: Episodes) -> PerStep:
        """A score for each step, with a gradient, and zero on padding."""


class TableScorer(Scorer):
    """One number for each state and action. It does not know how much time is left."""

    learning_rate = 0.03

    def __init__(self, states: int, actions: int, seen_as: torch.Tensor | None = None) -> None:
        super().__init__()
        self.seen_as = torch.arange(states) if seen_as is None else seen_as
        self.table = nn.Parameter(torch.zeros(states, actions))

    def forward(self, episodes: Episodes) -> PerStep:
        return episodes.step_totals(self.table[self.seen_as[episodes.states], episodes.tokens])


class LanguageScorer(Scorer):
    """The policy's transformer with an adapter of its own, read just before a step's last token.

    A prompt need not show how many turns have gone by, so the head is told.
    """

    def __init__(self, policy: LanguagePolicy, seed: int = 0) -> None:
        super().__init__()
        self.reader = LanguageCritic(policy)
        self.reader.weight.requires_grad = self.reader.bias.requires_grad = False
        self.learning_rate = 3 * self.reader.learning_rate
        with seeded(seed):
            self.mix = nn.Linear(policy.model.config.hidden_size + CLOCK_TURNS, HEAD_WIDTH)
            self.out = nn.Linear(HEAD_WIDTH, 1)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)

    def forward(self, episodes: Episodes) -> PerStep:
        firsts, places = distinct_rows(episodes)
        distinct = read_in_passes(
            lambda piece: self.reader.features(piece).cpu(),
            episodes.select(firsts),
            self.reader.rows_in_a_pass(episodes),
            redo=not self.reader.is_small,
        )
        lengths = episodes.step_lengths
        ends = (lengths.cumsum(dim=1) - 1).clamp(min=0)
        features = distinct[places[:, None], ends]
        clock = (torch.arange(CLOCK_TURNS) < episodes.turns[:, None]).float()
        inputs = torch.cat([features, clock[:, None].expand(-1, ends.shape[1], -1)], dim=2)
        return self.out(self.mix(inputs).relu())[..., 0] * (lengths > 0)


def make_scorer(policy: Policy, seed: int = 0) -> Scorer:
    if isinstance(policy, TabularPolicy):
        return TableScorer(len(policy.seen_as), policy.reference_table.shape[1], policy.seen_as)
    assert isinstance(policy, LanguagePolicy)
    return LanguageScorer(policy, seed)
