"""The exercises' answers, and the mistakes that get a hint."""

import torch
from torch import Tensor, tensor

from course.chapters.exercise import Exercise, noise, ragged_mask
from course.credit.step_level.capo import voted_rewards
from course.credit.step_level.istar import two_level_advantages
from course.credit.step_level.pure import min_form
from course.credit.token_level.dpo import implicit_credit


def _two_levels(rewards: Tensor, step_rewards: Tensor, mask: Tensor) -> Tensor:
    return two_level_advantages(rewards, step_rewards, mask, torch.zeros(len(mask)).long(), 1.0)


def _episode_level(rewards: Tensor, mask: Tensor) -> Tensor:
    return _two_levels(rewards, torch.zeros(mask.shape), mask)


def _unscaled(rewards: Tensor, steps: Tensor, mask: Tensor) -> Tensor:
    return _episode_level(rewards, mask) + (steps - steps[mask].mean()) * mask


def _padding_counted(rewards: Tensor, steps: Tensor, mask: Tensor) -> Tensor:
    return _two_levels(rewards, steps, torch.ones_like(mask)) * mask


_RAGGED = ragged_mask(5, 2, 4)
_CRITIQUES = tensor([[0, 1, 0, 1], [0, 1, 1, 1], [0, 1, 0, 1], [0, 0, 1, 1]]).bool()[:, None]

EXERCISES = {
    "implicit_credit": Exercise(
        implicit_credit,
        [
            (tensor([[-0.1, -2.0]]), tensor([[-0.6, -1.0]]), 0.5),
            (noise(3, 5), noise(3, 5, seed=1), 2.0),
        ],
        {
            "A token that has become likelier should get positive credit.": (
                lambda new, old, beta: implicit_credit(old, new, beta)
            ),
            "That is the running total. Each token gets only its own log-ratio.": (
                lambda new, old, beta: implicit_credit(new, old, beta).cumsum(dim=1)
            ),
            "That is the bare log-ratio. Multiply it by β.": (
                lambda new, old, beta: implicit_credit(new, old, 1.0)
            ),
            "You divided by β. The reward is β times the log-ratio.": (
                lambda new, old, beta: implicit_credit(new, old, 1 / beta)
            ),
        },
    ),
    "two_level_advantages": Exercise(
        _two_levels,
        [
            (tensor([1.0, 0.0]), tensor([[4.0, 0.0], [-1.0, 9.0]]), ragged_mask(2, 1)),
            (noise(3), noise(3, 5, seed=1), _RAGGED),
        ],
        {
            "You did not scale the step rewards. Divide by the largest in size.": _unscaled,
            "Padding got into your mean or your maximum. Index with `mask`.": _padding_counted,
            "Your episode level subtracts the whole group's mean. Leave the episode itself out.": (
                lambda rewards, steps, mask: _two_levels(
                    rewards * (1 - 1 / len(rewards)), steps, mask
                )
            ),
        },
    ),
    "min_form": Exercise(
        min_form,
        [
            (tensor([[0.9, -0.8, -5.0]]), tensor([[True, True, False]]), 0.5),
            (noise(3, 5).tanh(), _RAGGED, 0.3),
        ],
        {
            "Your weights favour the best step. Negate the scores inside the softmax.": (
                lambda scores, mask, temperature: min_form(scores, mask, -temperature)
            ),
            "Padding takes part in your softmax. Set its logits to minus infinity first.": (
                lambda scores, mask, t: min_form(scores, torch.ones_like(mask), t) * mask
            ),
            "You returned the weights. Multiply them by the scores.": (
                lambda scores, mask, temperature: min_form(scores, mask, temperature) / scores
            ),
        },
    ),
    "voted_rewards": Exercise(
        voted_rewards,
        [(tensor([1.0]), _CRITIQUES), (tensor([1.0, 0.0]), noise(3, 2, 5) > 0)],
        {
            "One critique was enough to flag a step. It needs more than half.": (
                lambda rewards, flags: voted_rewards(rewards, flags.any(dim=0, keepdim=True))
            ),
            "You flagged a step on a tied vote. It needs more than half.": (
                lambda rewards, flags: 2 * rewards[:, None] - 1.0 * (flags.float().mean(0) >= 0.5)
            ),
            "The outcome counts twice, so that a right answer outweighs a flagged step.": (
                lambda rewards, flags: voted_rewards(rewards / 2, flags)
            ),
        },
    ),
}
