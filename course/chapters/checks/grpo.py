"""04 · GRPO: the exercises' cases, and the mistakes that get a hint."""

import torch
from torch import tensor

from course.chapters.assembly import FromSource
from course.chapters.exercise import noise, ragged_mask
from course.chapters.shared_cases import GROUPS

_BY_HAND = (tensor([1.5, 1.5, 0.5, 0.5]).log(), torch.zeros(4), tensor([1.0, -1.0, 1.0, -1.0]), 0.2)
_RANDOM = [noise(3, 5, seed=seed) / 2 for seed in range(4)]

EXERCISES = {
    "group_advantages": FromSource(
        GROUPS,
        {
            "You subtracted the mean but did not divide by the standard deviation.": (
                " / (std + 1e-4)",
                "",
            ),
            "Your statistics mix the groups. Take those of each row on its own.": (
                "dim=1, keepdim=True",
                "",
            ),
            "A group of equal rewards gives 0 / 0. Add 1e-4 to the standard deviation.": (
                " + 1e-4",
                "",
            ),
            "Your variance divides by G. TRL and verl divide by G - 1, as torch's `std` does.": (
                "std(dim",
                "std(correction=0, dim",
            ),
        },
    ),
    "clipped_objective": FromSource(
        [_BY_HAND, (_RANDOM[0].clone().requires_grad_(), *_RANDOM[1:3], 0.1)],
        {
            "The ratio is upside down. The new policy goes on top.": (
                "logprobs - old_logprobs",
                "old_logprobs - logprobs",
            ),
            "That is the logarithm of the ratio. Exponentiate it.": (").exp()", ")"),
            "You always clip. A token that has moved the wrong way must keep its gradient: take the minimum of both terms.": (
                "minimum(ratio *",
                "minimum(clipped *",
            ),
            "You took the minimum before multiplying. A negative advantage reverses the order.": (
                "minimum(ratio * advantages, clipped * advantages)",
                "minimum(ratio, clipped) * advantages",
            ),
        },
    ),
    "grpo_loss": FromSource(
        [
            (
                *torch.zeros(2, 2, 2),
                -torch.ones(2, 2),
                tensor([[1.0, 3], [8, 99]]),
                ragged_mask(2, 1),
                0.2,
                1.0,
            ),
            (_RANDOM[0].clone().requires_grad_(), *_RANDOM[1:], ragged_mask(5, 1, 3), 0.1, 0.5),
        ],
        {
            "That is the objective, which we want to raise. A loss has the opposite sign.": (
                "return ",
                "return -",
            ),
            "The KL penalty is missing.": ("beta * k3", "0"),
            "Your loss falls as the policy drifts. The penalty must add to it.": (
                "beta * k3",
                "-beta * k3",
            ),
            "That penalty is k1. Add exp(-d) - 1 to it.": ("(-d).exp() - 1 + d", "d"),
            "The two policies are swapped. d is the current log-probability minus the reference's.": (
                "logprobs - reference_logprobs",
                "reference_logprobs - logprobs",
            ),
            "That is one mean over all tokens. The paper averages each completion first.": (
                "sum(dim=1)",
                "sum()",
            ),
            "You divided by the padded width. Divide each row by its own number of tokens.": (
                "mask.sum(dim=1)",
                "mask.shape[1]",
            ),
        },
    ),
}
