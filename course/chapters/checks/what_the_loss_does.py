"""22 · What the loss does to credit: the exercises' answers, and the mistakes that get a hint."""

import torch
from torch import Tensor, tensor

from course.chapters.assembly import FromSource
from course.chapters.exercise import Exercise, noise, ragged_mask
from course.chapters.shared_cases import LOSS_CASES
from course.functional.losses import (
    most_uncertain,
    truncated_weights,
)


def _kept_share(entropies: Tensor, true: Tensor, mask: Tensor, share: float) -> Tensor:
    return true[most_uncertain(entropies, mask, share)].abs().sum() / true[mask].abs().sum()


def _corrections(
    logprobs: Tensor, sampler: Tensor, mask: Tensor, cap: float, whole: bool
) -> Tensor:
    if whole:
        logprobs, sampler = ((part * mask).sum(dim=1, keepdim=True) for part in (logprobs, sampler))
    return truncated_weights(logprobs, sampler, cap) * mask


_MASK = ragged_mask(5, 2, 4)
_NEW, _OLD = (noise(3, 5) / 2 - 1).requires_grad_(), noise(3, 5, seed=1) / 2 - 1
_PAIR = tensor([[-0.2, -1.0]], requires_grad=True), tensor([[-1.2, -1.0]])
_CREDIT = noise(3, 5, seed=2)

EXERCISES = {
    "gspo_loss": FromSource(
        [(*case, epsilon) for case in LOSS_CASES for epsilon in (0.03, 0.3)],
        {
            "The value is right, but the tokens share one gradient. Detach the completion's ratio, and use the trick.": (
                "whole.detach() * (logprobs - logprobs.detach()).exp()",
                "whole",
            ),
            "That is the product of the ratios. Take the mean of their logarithms.": (
                " / mask.sum(dim=1, keepdim=True)",
                "",
            ),
            "The padding is in your mean of the log-ratios.": (
                "old_logprobs) * mask",
                "old_logprobs)",
            ),
        },
    ),
    "cispo_loss": FromSource(
        [(*case, 1.3) for case in LOSS_CASES],
        {
            "The gradient also flows through your weight. Detach it.": (".detach()", ""),
            "Your weight has no cap.": (".clamp(max=cap)", ""),
            "That is the objective. The loss is its negative.": ("return -", "return "),
        },
    ),
    "credit_kept": Exercise(
        _kept_share,
        [
            (
                tensor([[2.0, 1.0, 0.0, 9.0]]),
                tensor([[0.1, -0.3, 0.1, 5]]),
                torch.arange(4)[None] < 3,
                0.5,
            ),
            (noise(3, 5).abs(), _CREDIT, _MASK, 0.3),
        ],
        {
            "Credit and blame cancelled in your sums. Add up their sizes.": (
                lambda h, true, mask, share: (
                    true[most_uncertain(h, mask, share)].sum() / true[mask].sum()
                )
            ),
            "You dropped that share. Keep it: the threshold is the quantile at 1 − share.": (
                lambda h, true, mask, share: _kept_share(h, true, mask, 1 - share)
            ),
        },
    ),
    "sampler_weights": Exercise(
        _corrections,
        [
            (_PAIR[0].detach(), _PAIR[1], ragged_mask(2), 2.0, False),
            *((_NEW.detach(), _OLD, _MASK, 1.5, whole) for whole in (False, True)),
        ],
        {
            "Your ratio is upside down. It is the trainer's probability over the sampler's.": (
                lambda own, sampler, mask, cap, whole: _corrections(sampler, own, mask, cap, whole)
            ),
            "You gave each token its own weight, even when `whole` is true.": (
                lambda own, sampler, mask, cap, whole: _corrections(own, sampler, mask, cap, False)
            ),
        },
    ),
}
