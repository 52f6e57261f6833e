"""14 · The map and the arena: the exercises' answers, and the mistakes that get a hint."""

import torch
import torch.nn.functional as F
from torch import Tensor, tensor

from course.arena.grading import gradient_moments, sign_accuracy
from course.chapters.exercise import Exercise, noise
from course.credit.further.stitch import Edges, backup


def _squared_bias(updates: Tensor, true_gradient: Tensor) -> Tensor:
    return tensor(gradient_moments(updates, true_gradient)["across"])


def _sideways(updates: Tensor, true_gradient: Tensor) -> Tensor:
    direction = F.normalize(true_gradient, dim=0)
    return updates - (updates @ direction)[:, None] * direction


def _mean_product(vectors: Tensor) -> Tensor:
    return (vectors @ vectors.T)[~torch.eye(len(vectors), dtype=torch.bool)].mean()


def _backup(values: Tensor, origins: Tensor, targets: Tensor, rewards: Tensor) -> Tensor:
    return backup(values, Edges(origins, targets, rewards, torch.ones_like(rewards)), gamma=1)


def _reduced(values: Tensor, origins: Tensor, worth: Tensor, how: str) -> Tensor:
    return torch.zeros_like(values).scatter_reduce(0, origins, worth, how, include_self=False)


EXERCISES = {
    "sign_accuracy": Exercise(
        sign_accuracy,
        [
            (tensor([5.0, 1.0, 0.0, -9.0]), tensor([0.6, -0.3, 0.1, 0.0])),
            (noise(9).round(), noise(9, seed=1)),
        ],
        {
            "You counted every step alike. Weight each by the size of its true credit.": (
                lambda credit, truth: ((1 + credit.sign() * truth.sign()) / 2).mean()
            ),
            "You counted zero credit as wrong. It earns half, as a guess would.": (
                lambda credit, truth: truth[credit * truth > 0].abs().sum() / truth.abs().sum()
            ),
            "Yours runs from −1 to 1. A wrong sign earns 0, and a right one 1.": (
                lambda credit, truth: 2 * sign_accuracy(credit, truth) - 1
            ),
        },
    ),
    "squared_bias": Exercise(
        _squared_bias,
        [
            (tensor([[1.0, 3.0], [2.0, 1.0]]), tensor([2.0, 0.0])),
            (noise(5, 3) + 1, noise(3, seed=1)),
        ],
        {
            "You squared the mean. That includes each update's product with itself, which is "
            "positive even for pure noise.": lambda updates, truth: (
                _sideways(updates, truth).mean(dim=0).square().sum()
            ),
            "You kept the part that lies along the true gradient. That part is signal.": (
                lambda updates, _: _mean_product(updates)
            ),
            "You subtracted the true gradient itself, so a mere change of scale would count as "
            "bias. Remove each update's projection on it.": lambda updates, true_gradient: (
                _mean_product(updates - true_gradient)
            ),
        },
    ),
    "sweep": Exercise(
        _backup,
        [
            (tensor([0, 0, 0.5]), tensor([1, 1, 2]), tensor([2, 0, 0]), tensor([0, 0, 1.0])),
            (noise(5), tensor([1, 4, 1, 2, 4, 1]), tensor([2, 0, 3, 4, 1, 1]), noise(6, seed=1)),
        ],
        {
            "You added up each state's edges. Divide by how many there are.": (
                lambda values, origins, targets, rewards: _reduced(
                    values, origins, rewards + values[targets], "sum"
                )
            ),
            "You took each state's best edge. That values the best policy, and we want this one's, "
            "so take the mean.": lambda values, origins, targets, rewards: _reduced(
                values, origins, rewards + values[targets], "amax"
            ),
            "You left out the value of the state that each edge leads to.": (
                lambda values, origins, _, rewards: _reduced(values, origins, rewards, "mean")
            ),
        },
    ),
}
