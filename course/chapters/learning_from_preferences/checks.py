"""The exercises' answers, and the mistakes that get a hint."""

import torch
import torch.nn.functional as F
from torch import Tensor, tensor

from course.chapters.exercise import Exercise, noise, ragged_mask
from course.credit.episode_level.rlhf import penalised_rewards
from course.rewards.losses import (
    apo_down_loss,
    apo_zero_loss,
    bradley_terry_loss,
    dpo_loss,
    optimal_policy as optimum,
)


def _learned(*shape: int, seed: int) -> Tensor:
    return noise(*shape, seed=seed).requires_grad_()


def _dpo(logprobs: Tensor, reference: Tensor, beta: float) -> Tensor:
    chosen, rejected = logprobs - reference
    return dpo_loss(chosen, rejected, beta)


_MASK = ragged_mask(5, 2, 4)

EXERCISES = {
    "bradley_terry_loss": Exercise(
        bradley_terry_loss,
        [
            (tensor([2.0, 0.0]), tensor([0.0, 1.0])),
            (_learned(5, seed=0), _learned(5, seed=1)),
            (tensor([-150.0]), tensor([150.0])),
        ],
        {
            "Your loss falls when the rejected reply scores higher. Swap the two.": (
                lambda chosen, rejected: bradley_terry_loss(rejected, chosen)
            ),
            "That is the log-likelihood, which should go up. A loss is its negative.": (
                lambda chosen, rejected: -bradley_terry_loss(chosen, rejected)
            ),
            "For a large gap, the sigmoid rounds to 0 and its log is infinite. Use "
            "`F.logsigmoid`.": lambda chosen, rejected: -(chosen - rejected).sigmoid().log().mean(),
        },
    ),
    "optimal_policy": Exercise(
        optimum,
        [
            (tensor([0.8, 0.2]), tensor([0.0, 1.0]), 0.5),
            (noise(6).softmax(0), noise(6, seed=1), 2.0),
        ],
        {
            "You left the reference out. With a large β the result should stay close to it.": (
                lambda reference, rewards, beta: (rewards / beta).softmax(0)
            ),
            "You multiplied the rewards by β. A stronger penalty should make them matter less.": (
                lambda reference, rewards, beta: optimum(reference, rewards, 1 / beta)
            ),
            "Your probabilities do not add up to 1. Divide by Z.": (
                lambda reference, rewards, beta: reference * (rewards / beta).exp()
            ),
        },
    ),
    "penalised_rewards": Exercise(
        penalised_rewards,
        [
            (tensor([1.0]), tensor([[-0.1, -0.2]]), tensor([[-0.1, -1.2]]), 0.5),
            (noise(3), -noise(3, 5).abs() * _MASK, -noise(3, 5, seed=1).abs() * _MASK, 0.3),
        ],
        {
            "You pay the policy for leaving the reference. Subtract the log-ratio.": (
                lambda rewards, new, old, beta: penalised_rewards(rewards, old, new, beta)
            ),
            "You averaged over tokens. A reply's log-probability is the sum of its tokens'.": (
                lambda rewards, new, old, beta: rewards - beta * (new - old).mean(dim=1)
            ),
        },
    ),
    "dpo_loss": Exercise(
        _dpo,
        [
            (tensor([[-1.0], [-3.0]]), tensor([[-2.0], [-2.5]]), 0.5),
            (_learned(2, 5, seed=0), noise(2, 5, seed=1), 0.3),
        ],
        {
            "You left the reference out. The reward is β times the log-ratio.": (
                lambda logprobs, reference, beta: _dpo(logprobs, 0 * reference, beta)
            ),
            "β belongs inside the sigmoid. Outside, it only rescales the loss.": (
                lambda logprobs, reference, beta: beta * _dpo(logprobs, reference, 1.0)
            ),
            "Row 0 holds the chosen replies, and you have treated them as rejected.": (
                lambda logprobs, reference, beta: _dpo(reference, logprobs, beta)
            ),
        },
    ),
    "apo_zero_loss": Exercise(
        apo_zero_loss,
        [(tensor([1.0]), tensor([-2.0]), 0.5), (_learned(5, seed=0), _learned(5, seed=1), 0.3)],
        {
            "Your loss sees only the gap, so both replies can still fall together. Give each a "
            "sigmoid of its own.": lambda chosen, rejected, beta: (
                1 - torch.sigmoid(beta * (chosen - rejected))
            ).mean(),
            "You took logarithms. APO uses the sigmoids as they are.": (
                lambda chosen, rejected, beta: (
                    -(F.logsigmoid(beta * chosen) + F.logsigmoid(-beta * rejected)).mean()
                )
            ),
            "That is APO-down, which lowers the chosen reply.": apo_down_loss,
        },
    ),
}
