"""02 · Minsky's problem: the exercises' answers, and the mistakes that get a hint."""

from functools import partial

import torch
from torch import Tensor, tensor

from course.chapters.exercise import Exercise, noise


def _then(values: Tensor, reward: float) -> Tensor:
    return torch.cat([values, tensor([reward])])


def _q(next_values: Tensor, transitions: Tensor, rewards: Tensor) -> Tensor:
    return (transitions * (rewards + next_values)).sum(2)


def _skill_and_luck(
    transitions: Tensor,
    rewards: Tensor,
    policy: Tensor,
    horizon: int,
    *,
    power: int = 2,
    carried: bool = True,
    paid: bool = True,
) -> Tensor:
    moves = policy[:, :, None] * transitions
    values, totals = policy.new_zeros(len(policy)), policy.new_zeros(2, len(policy))
    for _ in range(horizon):
        q = _q(values, transitions, rewards)[:, :, None]
        lucky = paid * rewards + values - q
        values = (moves * q).sum((1, 2))
        terms = torch.stack([(q - values[:, None, None]).expand_as(lucky), lucky]) ** power
        totals = (moves * (terms + carried * totals[:, None, None])).sum((2, 3))
    return totals


# From state 0, one action gambles on reaching state 1 for a reward of 1, and the other stays put.
_GAMBLE = (
    tensor([[[0.5, 0.5], [1.0, 0.0]], [[0.0, 1.0], [0.0, 1.0]]]),
    tensor([[[0.0, 1.0], [0.0, 0.0]], [[0.0, 0.0], [0.0, 0.0]]]),
    torch.full((2, 2), 0.5),
)


EXERCISES = {
    "step_advantages": Exercise(
        lambda v, r: _then(v, r).diff(),
        [(tensor([0.5, 0.75, 0.25]), 0.0), (noise(5).sigmoid(), 1.0)],
        {
            "That is the final reward minus each value, which charges a step for what happened "
            "after it. Did the first step raise or lower the probability of success?": lambda v, r: (
                r - v
            ),
            "The sign is reversed. Credit is the value after a step minus the value before.": (
                lambda v, r: -_then(v, r).diff()
            ),
            "The last step is missing. The value after it is the reward.": lambda v, r: v.diff(),
        },
    ),
    "backup": Exercise(
        lambda v, t, r, p: (p * _q(v, t, r)).sum(1),
        [
            (
                tensor([0.0, 1.0]),
                torch.eye(2).expand(2, 2, 2),
                torch.zeros(2, 2, 2),
                tensor([[0.25, 0.75], [0.5, 0.5]]),
            ),
            (noise(5), noise(5, 3, 5).softmax(2), noise(5, 3, 5, seed=1), noise(5, 3).softmax(1)),
        ],
        {
            "You took the best action, which values the best policy. We want this policy's mean.": (
                lambda v, t, r, p: _q(v, t, r).amax(1)
            ),
            "The reward for the step itself is missing. Add it to the next state's value.": (
                lambda v, t, r, p: (p * (t @ v)).sum(1)
            ),
            "You weighted the actions equally. Weight them by the policy's probabilities.": (
                lambda v, t, r, p: _q(v, t, r).mean(1)
            ),
        },
    ),
    "skill_and_luck": Exercise(
        _skill_and_luck,
        [
            (*_GAMBLE, 1),
            (noise(5, 3, 5).softmax(2), noise(5, 3, 5, seed=1), noise(5, 3).softmax(1), 4),
        ],
        {
            "Skill and luck both average to zero. Square each term before you take its mean.": (
                partial(_skill_and_luck, power=1)
            ),
            "That counts only the first turn. Add what is still to come from the next state, as a "
            "backup does.": partial(_skill_and_luck, carried=False),
            "Your luck leaves out the reward given on the move itself.": (
                partial(_skill_and_luck, paid=False)
            ),
            "The rows are swapped. Skill comes first.": lambda *task: _skill_and_luck(*task).flip(
                0
            ),
        },
    ),
}
