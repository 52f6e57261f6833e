"""Ledger: the course's own estimator, which remembers recent choices and what followed them."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from pydantic import Field
from torch import Tensor

from course.credit.context import Context
from course.credit.delta import TOKENS_AT_ONCE
from course.credit.further.stitch import number_for, observed_states, origins_and_targets
from course.credit.method import Method
from course.credit.timeline import Timeline, as_turns, tokens_of
from course.credit.traits import ExtraWork, RunSize
from course.episodes import Episodes, PerToken, TokenMask
from course.functional.groups import group_sum
from course.losses import LossSettings
from course.plumbing.optimizers import under
from course.plumbing.options import Share
from course.policies import LanguagePolicy, TabularPolicy
from course.tasks import Task

# Ledger's first half: the values of CRBC (Ren et al., arXiv 2609.35082), on remembered steps.


class Moves(NamedTuple):
    """One for each step that was taken, the oldest first."""

    origins: Int[Tensor, " moves"]
    choices: Int[Tensor, " moves"]  # A number for the origin and the action together.
    targets: Int[Tensor, " moves"]
    rewards: Float[Tensor, " moves"]
    chances: Float[Tensor, " moves"]  # Of the action, under the policy that took it.

    def then(self, later: "Moves") -> "Moves":
        return Moves(*map(torch.cat, zip(self, later, strict=True)))


def no_moves() -> Moves:
    return Moves(*torch.zeros(3, 0, dtype=torch.long), *torch.zeros(2, 0))


def moves_of(turns: Timeline, task: Task) -> Moves:
    episodes, mask, states = turns.episodes, turns.mask, observed_states(turns, task)
    if episodes.completions is None:
        actions = episodes.tokens[episodes.mask].tolist()
    else:
        actions = [
            episodes.completions[row] for row in turns.gather(torch.arange(len(episodes)))[mask]
        ]
    origins, targets = origins_and_targets(states, mask)
    choices = torch.tensor([*map(number_for, zip(states, actions, strict=True))])
    chances = turns.totals(episodes.logprobs).exp()
    return Moves(origins[mask], choices, targets[mask], turns.rewards[mask], chances[mask])


def has_a_rival(moves: Moves) -> Bool[Tensor, " moves"]:
    """Whether any other action has been tried in the same state."""
    ones = torch.ones_like(moves.origins)
    return group_sum(ones, moves.origins) > group_sum(ones, moves.choices)


def closed_advantages(moves: Moves, gamma: float, sweeps: int) -> Float[Tensor, " moves"]:
    """Q - V for each move. It is zero where only one action has been tried.

    Q is a mean over all the times that a choice was made, which takes luck out. V weights each
    choice by its latest chance, so old moves tell us about the world, and not about an old policy.
    """
    states, (origins, targets) = torch.stack([moves.origins, moves.targets]).unique(
        return_inverse=True
    )
    _, choices, times = moves.choices.unique(return_inverse=True, return_counts=True)
    latest = torch.zeros_like(times).scatter_reduce(0, choices, torch.arange(len(choices)), "amax")
    where, chances = origins[latest], moves.chances[latest].double().clamp(min=1e-30)
    values = torch.zeros(len(states), dtype=torch.float64)
    shares = chances / values.index_add(0, where, chances)[where]
    for _ in range(sweeps):
        worth = moves.rewards + gamma * values[targets]
        action_values = torch.zeros_like(chances).index_add(0, choices, worth) / times
        values = torch.zeros_like(values).index_add(0, where, shares * action_values)
    return (action_values[choices] - values[origins]).float()


# Ledger's second half: regress rewards on choices, where choices that mean the same share a term.
#
# It is the episodic natural actor-critic's regression (Peters and Schaal, 2008), with a kernel.


FORKS = 48  # The most tokens of an episode that are kept.
SKETCH = 128  # A larger vocabulary is folded to this size, with random signs.


class Forks(NamedTuple):
    """Each episode's most surprising tokens. Padding has a turning of zero."""

    meanings: Float[Tensor, "episodes forks width"]  # Of the state, at length 1.
    turnings: Float[Tensor, "episodes forks options"]  # What was chosen, less what was expected.


@torch.no_grad()
def forks_of(episodes: Episodes, context: Context) -> tuple[Forks, Int[Tensor, "episodes forks"]]:
    """With each fork's place among the batch's real tokens."""
    policy, tokens = context.policy, episodes.tokens[episodes.mask]
    if isinstance(policy, TabularPolicy):
        assert episodes.states is not None
        context.cost.scored_tokens += len(tokens)  # As a language model would pay.
        states = episodes.states[episodes.mask]
        meanings = F.one_hot(policy.seen_as[states], len(policy.seen_as)).float()
        turnings = _turnings(policy.log_table()[states], tokens)
    else:
        hidden = context.hidden_states(episodes)[episodes.mask]
        assert isinstance(policy, LanguagePolicy)
        head = policy.model.get_output_embeddings()
        pieces = zip(hidden.split(TOKENS_AT_ONCE), tokens.split(TOKENS_AT_ONCE), strict=True)
        turnings = torch.cat([_turnings(head(h.to(head.weight)), chosen) for h, chosen in pieces])
        meanings = F.normalize(hidden, dim=1)
    line = tokens_of(episodes)
    numbers = episodes.mask.flatten().cumsum(dim=0).view_as(episodes.mask) - 1
    places = F.pad(line.gather(numbers[:, : int(episodes.lengths.max())]), (0, FORKS))
    real = F.pad(line.mask, (0, FORKS))
    kept = torch.where(real, turnings.norm(dim=1)[places], -1).topk(FORKS).indices
    places, real = places.gather(1, kept), real.gather(1, kept)
    return Forks(meanings[places], turnings[places] * real[:, :, None]), places


def _turnings(logits: Tensor, tokens: Tensor) -> Tensor:
    """The gradient in the logits. It is damped where many options are level, as in mere wording."""
    chances, options = logits.float().softmax(dim=1).cpu(), logits.shape[1]
    turnings = (F.one_hot(tokens, options) - chances) * chances.amax(dim=1, keepdim=True)
    signs = torch.randint(2, (options,), generator=torch.Generator().manual_seed(0)) * 2 - 1
    folded = torch.zeros(len(tokens), min(options, SKETCH))
    return folded.index_add(1, torch.arange(options) % SKETCH, turnings * signs)


def likeness(forks: Forks, others: Forks) -> Float[Tensor, "episodes forks others"]:
    """How much each fork is like each other episode: the same turning, in a state like this one."""
    here, there = forks.turnings.any(dim=2), others.turnings.any(dim=2)
    meanings, turnings = (
        own[here] @ other[there].T for own, other in zip(forks, others, strict=True)
    )
    alike = meanings.clamp_(min=0).square_().square_().square_() * turnings  # Only near ones count.
    found = torch.zeros(*here.shape, len(there))
    found[here] = torch.zeros(len(alike), len(there)).index_add(1, there.nonzero()[:, 0], alike)
    return found


def episode_weights(gram: Tensor, rewards: Tensor) -> Float[Tensor, " episodes"]:
    """Kernel ridge regression, with a ridge as large as an episode's likeness to itself."""
    ridge = gram.diagonal().mean().clamp(min=1e-12) * torch.eye(len(gram))
    return torch.linalg.solve(gram + ridge, rewards - rewards.mean())


# Ledger: the course's own estimator. Chapter 14 says what it borrows, and how far it gets.


MAX_MEMORY = 2048  # The regression's time grows with the cube of this.
MOVES_FOR_AN_EPISODE = 64  # Remembered, for each episode of the memory.
ROUNDING = 1e-12


class Book(NamedTuple):
    """The episodes that the regression knows, the oldest first."""

    meanings: Tensor
    turnings: Tensor
    rewards: Tensor
    gram: Tensor  # The likeness of every pair.


class Ledger(Method):
    """Remember recent choices and what followed, and judge a choice by all that are like it."""

    loss = LossSettings(average="token")

    gamma: Share = Field(0.95, description="the discount in the graph of states, as in Stitch")
    memory: int = Field(
        128, ge=0, le=MAX_MEMORY, description="the episodes remembered, beside the present batch"
    )
    by_meaning: bool = Field(
        True,
        description="where equal states say nothing, take credit from states that are only alike",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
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
        if turns.mask.shape[1] == 1:  # A single completion never comes back to a state.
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
