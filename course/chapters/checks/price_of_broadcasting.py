"""03 · The price of broadcasting: the exercises' answers, and the mistakes that get a hint."""

from functools import partial

import torch
from torch import Tensor, tensor

from course.chapters.assembly import FromSource
from course.chapters.exercise import Exercise, noise


def _logit_moves(
    features: Tensor,
    probabilities: Tensor,
    choices: Tensor,
    is_fork: Tensor,
    *,
    baseline: bool = True,
    differences: bool = True,
) -> Tensor:
    start = probabilities[is_fork].prod().expand(len(choices), 1)
    values = torch.cat([start, torch.where(is_fork, choices / probabilities, 1.0)], 1).cumprod(1)
    broadcast = (values[:, -1:] - baseline * start).expand_as(choices)
    oracle = values.diff() if differences else values[:, -1:] - values[:, :-1]
    return (torch.stack([broadcast, oracle]) * (choices - probabilities)) @ features @ features.T


_WALKS = [
    (
        tensor([[1.0], [0.5]]),
        tensor([0.5, 0.5]),
        tensor([[1.0, 0.0], [0.0, 0.0]]),
        tensor([True, False]),
    ),
    (
        noise(4, 3),
        noise(4, seed=1).sigmoid(),
        torch.cartesian_prod(*[tensor([0.0, 1.0])] * 4),
        tensor([False, True, False, True]),
    ),
]


EXERCISES = {
    "batch_needed": FromSource(
        [(tensor([[2.0], [1.0]]), tensor(0.5), 0.75), (noise(5, 3), tensor(0.1), 0.9)],
        {
            "A walk with a mistake also has the factor 1 - p. Only the faultless one lacks it.": (
                "probabilities[:-1] *= 1 - skill",
                "pass",
            ),
            "The faultless walk has no factor 1 - p.": ("probabilities[:-1]", "probabilities[:]"),
            "The mean square includes the signal. Subtract 1.": ("signal - 1", "signal"),
        },
    ),
    "signal_to_noise": Exercise(
        lambda g, true: true.square().sum() / (g - true).square().sum(1).mean(),
        [
            (tensor([[3.0, 0.0], [-1.0, 0.0]]), tensor([1.0, 0.0])),
            (noise(7, 3), noise(3, seed=1)),
        ],
        {
            "That is a ratio of lengths. Square both, so that it grows in step with the batch.": (
                lambda g, true: true.norm() / (g - true).square().sum(1).mean().sqrt()
            ),
            "You averaged the error over parameters. A squared length sums over them.": (
                lambda g, true: true.square().sum() / (g - true).square().mean()
            ),
            "The noise is each estimate's distance from the true gradient, not from zero.": (
                lambda g, true: true.square().sum() / g.square().sum(1).mean()
            ),
        },
    ),
    "logit_moves": Exercise(
        _logit_moves,
        _WALKS,
        {
            "Your broadcast credit is the bare reward. Subtract the value at the start.": (
                partial(_logit_moves, baseline=False)
            ),
            "Your oracle uses each value only as a baseline. True advantage is the change in value "
            "across the step.": partial(_logit_moves, differences=False),
            "That is how a table would move. Go down to the weights, and back up to every logit.": (
                lambda features, *walks: _logit_moves(torch.eye(len(features)), *walks)
            ),
            "The two kinds of credit are swapped. Broadcast comes first.": (
                lambda *walks: _logit_moves(*walks).flip(0)
            ),
        },
    ),
}
