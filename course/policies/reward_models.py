"""Reward models that a method fits for itself: of each step (a PRM), or of a whole episode."""

from abc import ABC, abstractmethod
from dataclasses import replace

import torch
from torch import nn

from course.episodes import Episodes, PerRow, PerStep, PerToken, TokenMask
from course.plumbing.seeding import seeded
from course.policies.base import Policy
from course.policies.batches import distinct_rows, read_in_passes
from course.policies.critics import LanguageCritic
from course.policies.language import LanguagePolicy
from course.policies.tabular import TabularPolicy

CLOCK_TURNS = 50  # Later turns all look alike to a PRM.
HEAD_WIDTH = 64


class PRM(nn.Module, ABC):
    """A learned estimate of Q: the reward to expect once a step has been taken."""

    learning_rate: float  # A rate for Adam that suits this kind of PRM.

    @abstractmethod
    def forward(self, episodes: Episodes) -> PerStep:
        """A score for each step, with a gradient, and zero on padding."""


class TablePRM(PRM):
    """One number for each state and action. It does not know how much time is left."""

    learning_rate = 0.03

    def __init__(self, states: int, actions: int, seen_as: torch.Tensor | None = None) -> None:
        super().__init__()
        self.seen_as = torch.arange(states) if seen_as is None else seen_as
        self.table = nn.Parameter(torch.zeros(states, actions))

    def forward(self, episodes: Episodes) -> PerStep:
        return episodes.step_totals(self.table[self.seen_as[episodes.states], episodes.tokens])


class LanguagePRM(PRM):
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


def make_prm(policy: Policy, seed: int = 0) -> PRM:
    if isinstance(policy, TabularPolicy):
        return TablePRM(len(policy.seen_as), policy.reference_table.shape[1], policy.seen_as)
    assert isinstance(policy, LanguagePolicy)
    return LanguagePRM(policy, seed)


WIDTH = 16


class OutcomeModel(nn.Module, ABC):
    learning_rate: float

    @abstractmethod
    def before_tokens(self, episodes: Episodes) -> PerToken:
        """The score of the row so far, just before each token."""

    @abstractmethod
    def forward(self, episodes: Episodes, kept: TokenMask) -> PerRow:
        """The score of each whole row, with the tokens that are not `kept` blanked out."""


class TableOutcomeModel(OutcomeModel):
    """It adds up a vector for each state and action, and reads the sum."""

    learning_rate = 0.03

    def __init__(self, policy: TabularPolicy, seed: int) -> None:
        super().__init__()
        self.seen_as = policy.seen_as
        self.vectors = nn.Parameter(torch.zeros(*policy.reference_table.shape, WIDTH))
        generator = torch.Generator().manual_seed(seed)
        self.out = nn.Parameter(torch.randn(WIDTH, generator=generator) / WIDTH)

    def _vectors(self, episodes: Episodes) -> torch.Tensor:
        return self.vectors[self.seen_as[episodes.states], episodes.tokens]

    def before_tokens(self, episodes: Episodes) -> PerToken:
        each = self._vectors(episodes)
        return (each.cumsum(dim=1) - each).tanh() @ self.out * episodes.mask

    def forward(self, episodes: Episodes, kept: TokenMask) -> PerRow:
        return (self._vectors(episodes) * kept[..., None]).sum(dim=1).tanh() @ self.out


class LanguageOutcomeModel(OutcomeModel):
    """A critic that is read, and trained, only just before the end token."""

    def __init__(self, policy: LanguagePolicy) -> None:
        super().__init__()
        self.reader = LanguageCritic(policy)
        self.learning_rate = self.reader.learning_rate
        self.blank = (policy.encode(" ") or [policy.tokenizer.pad_token_id])[0]

    def before_tokens(self, episodes: Episodes) -> PerToken:
        return self.reader(episodes)

    def forward(self, episodes: Episodes, kept: TokenMask) -> PerRow:
        scores = self.reader(replace(episodes, tokens=episodes.tokens.where(kept, self.blank)))
        return scores.gather(1, episodes.lengths[:, None] - 1)[:, 0]


def make_outcome_model(policy: Policy, seed: int = 0) -> OutcomeModel:
    if isinstance(policy, TabularPolicy):
        return TableOutcomeModel(policy, seed)
    assert isinstance(policy, LanguagePolicy)
    return LanguageOutcomeModel(policy)
