"""The exercises' answers, and the mistakes that get a hint."""

import torch
from torch import Tensor, tensor

from course.chapters.exercise import Exercise, noise
from course.chapters.turn_critics_hindsight_and_information.whole import (
    ARCHER,
    INFORMATION,
    backed_up,
    policy_values,
)
from course.credit.step_level.poad import uneven_gae
from course.credit.turn_level.igpo import information_gains


def _whole(values: Tensor) -> Tensor:
    return torch.ones(1, len(values), dtype=torch.bool)


def _uneven(rewards: Tensor, values: Tensor, discounts: Tensor, lam: float) -> Tensor:
    return uneven_gae(rewards[None], values[None], discounts[None], _whole(values), lam)[0]


def _only_errors_discounted(
    rewards: Tensor, values: Tensor, discounts: Tensor, lam: float
) -> Tensor:
    errors = _uneven(rewards, values, discounts, 0.0)
    return _uneven(errors, 0 * values, torch.ones_like(discounts), lam)


def _gains(chances: Tensor, reward: float) -> Tensor:
    return information_gains(chances[None], tensor([reward]), _whole(chances))[0]


def _winners_choices(states: Tensor, actions: Tensor, won: Tensor) -> Tensor:
    here = (states[:, None] == states) & won[:, None]
    alike = here & (actions[:, None] == actions)
    return alike.sum(dim=1) / here.sum(dim=1).clamp(min=1)


_STORE = tensor([[0, 1, 0, 1], [0, 1, 0, 2], [1, 0, 1, -1], [2, 1, 0.5, 0], [0, 1, 0, 1]])

EXERCISES = {
    "YourArCHer": ARCHER,
    "YourIGPO": INFORMATION,
    "backed_up": Exercise(
        backed_up,
        [
            (_STORE[:3], tensor([0.1, 0.8, 0.2]), 2, 0.5),
            (_STORE, noise(4), 3, 0.9),
        ],
        {
            "A last turn has no next state, but the index −1 found you the last value.": (
                lambda store, values, actions, gamma: backed_up(
                    store.where(store >= 0, len(values) - 1), values, actions, gamma
                )
            ),
            "You left out the discount.": (
                lambda store, values, actions, gamma: backed_up(store, values, actions, 1.0)
            ),
        },
    ),
    "policy_values": Exercise(
        policy_values,
        [
            (tensor([[1.0, 0.5, 0.0]]), tensor([[True, True, False]]), tensor([[0.1, 0.4, 0.5]])),
            (noise(5, 3), noise(5, 3, seed=1) > 0.3, noise(5, 3, seed=2).softmax(dim=1)),
        ],
        {
            "Your weights do not add up to 1. Divide by those of the actions that were tried.": (
                lambda q, tried, policy: (policy * tried * q).sum(dim=1)
            ),
            "You took a plain mean. Weight each action by today's policy.": (
                lambda q, tried, policy: policy_values(q, tried, torch.ones_like(policy))
            ),
        },
    ),
    "winners_choices": Exercise(
        _winners_choices,
        [
            (tensor([[0], [0], [0], [0]]), tensor([[1], [1], [2], [2]]), tensor([1, 1, 1, 0]) > 0),
            ((noise(9, 3) * 1.5).long(), (noise(9, 3, seed=1) > 0).long(), noise(9, seed=2) > 0),
        ],
        {
            "You counted every episode, which estimates the policy. Count only the winners.": (
                lambda states, actions, won: _winners_choices(states, actions, won | True)
            ),
            "You counted winners in other states too. Compare the states.": (
                lambda states, actions, won: _winners_choices(0 * states, actions, won)
            ),
        },
    ),
    "uneven_gae": Exercise(
        _uneven,
        [
            (tensor([0.0, 0, 1]), tensor([0.2, 0.4, 0.6]), tensor([1.0, 0.5, 0.5]), 0.5),
            (noise(6), noise(6, seed=1), tensor([1.0, 1, 0.8, 1, 0.8, 0.8]), 0.9),
        ],
        {
            "You discounted the next value, but not the next advantage.": _only_errors_discounted,
            "You used the next token's discount. Entry t is the discount that follows token t.": (
                lambda rewards, values, discounts, lam: _uneven(
                    rewards, values, discounts.roll(-1), lam
                )
            ),
        },
    ),
    "hindsight_advantages": Exercise(
        lambda values, hindsight, policy: values * (hindsight / policy - 1),
        [
            (tensor([0.4]), tensor([0.75]), tensor([0.5])),
            (noise(5).sigmoid(), noise(5, seed=1).sigmoid(), noise(5, seed=2).sigmoid()),
        ],
        {
            "That is Q. Subtract the value.": lambda values, h, policy: values * h / policy,
            "Your ratio is upside down. An action that winners favour should be credited.": (
                lambda values, h, policy: values * (policy / h - 1)
            ),
        },
    ),
    "information_gains": Exercise(
        _gains,
        [(tensor([0.1, 0.5, 0.4]), 1.0), (noise(6).sigmoid(), 0.0)],
        {
            "Your last turn earns the outcome minus the last chance. It earns the outcome.": (
                lambda chances, reward: _gains(chances, reward - float(chances[-1]))
            ),
            "You paid each turn the chance after it, so a known fact is paid for again. Pay the "
            "change.": lambda chances, reward: torch.cat([chances[1:], tensor([reward])]),
        },
    ),
}
