"""Ledger: the course's own estimator. Chapter 14 says what it borrows, and how far it gets."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from course.credit.context import Context
from course.credit.extra_work import ExtraWork, RunSize
from course.credit.method import Method
from course.credit.step_level.closure import (
    Moves,
    closed_advantages,
    has_a_rival,
    moves_of,
    no_moves,
)
from course.credit.step_level.likeness import Forks, episode_weights, forks_of, likeness
from course.credit.timeline import Timeline, as_turns
from course.episodes import Episodes, PerToken, TokenMask
from course.errors import require_flag, require_number, require_whole
from course.losses import LossSettings
from course.plumbing.optimizers import under

MOST_MEMORY = 2048  # The regression's time grows with the cube of this.
MOVES_FOR_AN_EPISODE = 64  # Remembered, for each episode of the memory.
ROUNDING = 1e-12


class Book(NamedTuple):
    """The episodes that the regression knows, the oldest first."""

    meanings: Tensor
    turnings: Tensor
    rewards: Tensor
    gram: Tensor  # The likeness of every pair.


class Ledger(Method):
    """Remember recent choices and what followed, and judge a choice by all that are like it.

    gamma       the discount in the graph of states, as in Stitch
    memory      the episodes remembered, beside the present batch
    by_meaning  where equal states say nothing, take credit from states that are only alike
    """

    loss = LossSettings(average="token")

    def __init__(
        self, gamma: float = 0.95, memory: int = 128, by_meaning: bool = True, **loss_options: Any
    ) -> None:
        super().__init__(**loss_options)
        require_number("gamma", gamma, 0, 1)
        require_whole("memory", memory, 0, MOST_MEMORY)
        require_flag("by_meaning", by_meaning)
        self.gamma, self.memory, self.by_meaning = gamma, memory, by_meaning
        self._forget()

    def _forget(self) -> None:
        self.moves, self.book = no_moves(), Book._make([*torch.zeros(3, 0), torch.zeros(0, 0)])
        self._credited: tuple[Episodes, Moves, Book] | None = None

    def extra_work(self, size: RunSize) -> ExtraWork:
        return ExtraWork(passes=1, vectors_for_a_token=3)

    def prepare(self, context: Context) -> None:
        self._forget()  # An earlier run's memory is of another policy.

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        credit, is_open, moves = self._from_equal_states(episodes, context)
        book = self.book
        if self.by_meaning:
            from_meaning, book = self._from_like_states(episodes, context)
            credit = torch.where(is_open, from_meaning, credit)
        self._credited = (episodes, moves, book)
        return credit

    def _from_equal_states(
        self, episodes: Episodes, context: Context
    ) -> tuple[PerToken, TokenMask, Moves]:
        """The graph's credit, where it leaves the question open, and all the moves so far."""
        turns = Timeline(as_turns(episodes))
        if turns.mask.shape[1] == 1:  # A single reply never comes back to a state.
            return torch.zeros(episodes.mask.shape), episodes.mask, self.moves
        moves = self.moves.then(moves_of(turns, context.task))
        found = closed_advantages(moves, self.gamma, 2 * turns.mask.shape[1])
        is_open = found.abs() < ROUNDING
        if episodes.states is not None:  # No state of a table is like another, to judge a lone try.
            is_open &= has_a_rival(moves)

        def by_token(by_move: Tensor) -> PerToken:
            fresh = by_move[len(self.moves.origins) :].float()
            return turns.spread(torch.zeros(turns.mask.shape).masked_scatter(turns.mask, fresh))

        return by_token(found), by_token(is_open) > 0, moves

    def _from_like_states(self, episodes: Episodes, context: Context) -> tuple[PerToken, Book]:
        forks, places = forks_of(episodes, context)
        fresh, known = (*forks, episodes.per_episode(episodes.returns)), len(self.book.rewards)
        meanings, turnings, rewards = map(torch.cat, zip(self.book, fresh, strict=False))
        alike = likeness(forks, Forks(meanings, turnings))
        gram = F.pad(self.book.gram, (0, episodes.count, 0, episodes.count))
        by_episode = alike.sum(dim=1)
        gram[known:], gram[:, known:] = by_episode, by_episode.T
        by_fork = alike @ episode_weights(gram, rewards)
        flat = torch.zeros(int(episodes.mask.sum())).index_add(
            0, places.flatten(), by_fork.flatten()
        )
        credit = torch.zeros(episodes.mask.shape).masked_scatter(episodes.mask, flat)
        return credit, Book(meanings, turnings, rewards, gram)

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        if not (self._credited and self._credited[0] is episodes):
            self.credit(episodes, context)
        assert self._credited
        (_, moves, book), self._credited = self._credited, None
        old = max(0, len(moves.origins) - MOVES_FOR_AN_EPISODE * self.memory)
        self.moves = Moves(*(part[old:] for part in moves))
        old = max(0, len(book.rewards) - self.memory)
        self.book = Book._make(part[old:] for part in book._replace(gram=book.gram[:, old:]))
        return {}

    def state_dict(self) -> dict[str, Tensor]:
        parts = {"moves": self.moves._asdict(), "book": self.book._asdict()}
        return {
            f"{name}/{k}": v.contiguous().clone()
            for name, part in parts.items()
            for k, v in part.items()
        }

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.moves, self.book = Moves(**under("moves/", state)), Book(**under("book/", state))
