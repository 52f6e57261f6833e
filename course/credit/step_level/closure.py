"""Ledger's first half: the values of CRBC (Ren et al., arXiv 2609.35082), on remembered steps."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from course.credit.step_level.stitch import number_for, observed_states, origins_and_targets
from course.credit.timeline import Timeline
from course.episodes import sum_within
from course.tasks import Task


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
    if episodes.replies is None:
        actions = episodes.tokens[episodes.mask].tolist()
    else:
        actions = [episodes.replies[row] for row in turns.gather(torch.arange(len(episodes)))[mask]]
    origins, targets = origins_and_targets(states, mask)
    choices = torch.tensor([*map(number_for, zip(states, actions, strict=True))])
    chances = turns.totals(episodes.logprobs).exp()
    return Moves(origins[mask], choices, targets[mask], turns.rewards[mask], chances[mask])


def has_a_rival(moves: Moves) -> Bool[Tensor, " moves"]:
    """Whether any other action has been tried in the same state."""
    ones = torch.ones_like(moves.origins)
    return sum_within(ones, moves.origins) > sum_within(ones, moves.choices)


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
