"""The exercises' answers, and the mistakes that get a hint."""

import torch
from torch import tensor

from course.chapters.exercise import Exercise, noise
from course.chapters.grpo.whole import WHOLE
from course.chapters.shared_cases import (
    GROUPS,
    RAGGED,
    by_row,
    centred,
    sequence_average,
    token_average,
)
from course.credit import grpo_advantages
from course.losses import clipped_surrogate, importance_ratio, k1, k2, k3

_LOGPROBS = [
    (tensor([-1.0, -2.0]), tensor([-1.0, -1.0])),
    ((noise(3, 5) - 3).requires_grad_(), noise(3, 5, seed=1) - 3),
]


EXERCISES = {
    "group_advantages": Exercise(
        by_row(grpo_advantages),
        GROUPS,
        {
            "You subtracted the mean but did not divide by the standard deviation.": centred,
            "Your statistics mix the groups. Take the mean and spread of each row on its own.": (
                lambda r: (r - r.mean()) / (r.std() + 1e-6)
            ),
            "A group of equal rewards gives 0 / 0. Add 1e-6 to the standard deviation.": (
                lambda r: centred(r) / r.std(1, keepdim=True)
            ),
            "Your variance divides by G. TRL and verl divide by G - 1, as torch's `std` does.": (
                lambda r: centred(r) / (r.std(1, keepdim=True, correction=0) + 1e-6)
            ),
        },
    ),
    "probability_ratio": Exercise(
        importance_ratio,
        _LOGPROBS,
        {
            "That is a ratio of logarithms. Subtract them, then exponentiate.": torch.div,
            "That is the logarithm of the ratio. Exponentiate it.": torch.sub,
            "It is upside down. The new policy goes on top.": lambda new, old: (old - new).exp(),
        },
    ),
    "clipped_objective": Exercise(
        lambda ratio, a, eps: clipped_surrogate(ratio, a, eps, eps),
        [
            (tensor([1.5, 1.5, 0.5, 0.5]), tensor([1.0, -1.0, 1.0, -1.0]), 0.2),
            ((noise(3, 5) / 2).exp().requires_grad_(), noise(3, 5, seed=1), 0.1),
        ],
        {
            "You always clip. A token that has moved the wrong way must keep its gradient: take "
            "the minimum of the clipped and the unclipped term.": (
                lambda ratio, a, eps: ratio.clamp(1 - eps, 1 + eps) * a
            ),
            "You took the minimum before multiplying. A negative advantage reverses the order.": (
                lambda ratio, a, eps: torch.minimum(ratio, ratio.clamp(1 - eps, 1 + eps)) * a
            ),
            "That is the loss. Return the objective, where higher is better.": (
                lambda ratio, a, eps: -clipped_surrogate(ratio, a, eps, eps)
            ),
        },
    ),
    "kl_penalty": Exercise(
        k3,
        _LOGPROBS,
        {
            "That is k1, which can be negative. Add exp(-d) - 1, whose mean is zero.": k1,
            "That is k2, which is biased. The exercise asks for k3.": k2,
            "The two policies are swapped. d is the current log-probability minus the reference.": (
                lambda new, reference: k3(reference, new)
            ),
        },
    ),
    "sequence_average": Exercise(
        sequence_average,
        RAGGED,
        {
            "That is one mean over all tokens, which DAPO uses. GRPO averages each reply first.": (
                token_average
            ),
            "You divided by the padded width. Divide each row by its own number of tokens.": (
                lambda x, mask: (x * mask).mean()
            ),
            "The padding is in your sums. Multiply by the mask first.": (
                lambda x, mask: (x.sum(1) / mask.sum(1)).mean()
            ),
        },
    ),
    "YourGRPO": WHOLE,
}
