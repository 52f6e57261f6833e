"""The exercises' answers, and the mistakes that get a hint."""

import torch
from torch import Tensor, tensor

from course.chapters.exercise import Exercise, noise
from course.credit.step_level.poad import uneven_gae
from course.credit.turn_level.igpo import information_gains
from course.credit.turn_level.tarl import marks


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


EXERCISES = {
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
    "turn_marks": Exercise(
        lambda is_fine: marks(is_fine[None], _whole(is_fine))[0],
        [(tensor([True, False, True, False]),), (noise(7) > 0,)],
        {
            "Every bad turn got −1. Only the first does, since later ones may be its fault.": (
                lambda is_fine: 2.0 * is_fine - 1
            ),
            "No turn got −1. The first bad one does.": lambda is_fine: is_fine.float(),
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
