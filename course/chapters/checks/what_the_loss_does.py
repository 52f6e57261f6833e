"""22 · What the loss does to credit: the exercises' answers, and the mistakes that get a hint."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, tensor

from course.chapters.exercise import Exercise, noise, ragged_mask
from course.functional.losses import (
    cispo_surrogate,
    gspo_token_ratio,
    most_uncertain,
    truncated_weights,
)
from course.losses import LossSettings, policy_loss


def _entropies(logits: Tensor) -> Tensor:
    return torch.special.entr(logits.softmax(dim=-1)).sum(dim=-1)


def _kept_share(entropies: Tensor, true: Tensor, mask: Tensor, share: float) -> Tensor:
    return true[most_uncertain(entropies, mask, share)].abs().sum() / true[mask].abs().sum()


def _one_ratio(logprobs: Tensor, old: Tensor, mask: Tensor) -> Tensor:
    return gspo_token_ratio(logprobs, old, mask) * mask


def _shared_gradient(logprobs: Tensor, old: Tensor, mask: Tensor) -> Tensor:
    return (((logprobs - old) * mask).sum(dim=1) / mask.sum(dim=1)).exp()[:, None] * mask


def _cispo(logprobs: Tensor, old: Tensor, advantages: Tensor, cap: float) -> Tensor:
    return cispo_surrogate(logprobs, (logprobs - old).exp(), advantages, cap)


def _loss(
    logprobs: Tensor, old: Tensor, advantages: Tensor, weights: Tensor, settings: LossSettings
) -> Tensor:
    return policy_loss(logprobs, old, None, advantages, weights, settings)


def _always(**fixed: Any) -> Callable[..., Tensor]:
    return lambda new, old, credit, weights, settings: _loss(
        new, old, credit, weights, replace(settings, **fixed)
    )


@torch.enable_grad()
def _weights(logprobs: Tensor, old: Tensor, advantages: Tensor, settings: LossSettings) -> Tensor:
    now = logprobs.detach().requires_grad_()
    loss = _loss(now, old, advantages, torch.ones_like(now), settings)
    return (-torch.autograd.grad(loss, now)[0] / advantages).nan_to_num(0.0)


def _corrections(
    logprobs: Tensor, sampler: Tensor, mask: Tensor, cap: float, whole: bool
) -> Tensor:
    if whole:
        logprobs, sampler = ((part * mask).sum(dim=1, keepdim=True) for part in (logprobs, sampler))
    return truncated_weights(logprobs, sampler, cap) * mask


_MASK = ragged_mask(5, 2, 4)
_NEW, _OLD = (noise(3, 5) / 2 - 1).requires_grad_(), noise(3, 5, seed=1) / 2 - 1
_PAIR = tensor([[-0.2, -1.0]], requires_grad=True), tensor([[-1.2, -1.0]])
_RULES = LossSettings(), LossSettings(ratio="reply"), LossSettings(clipping="cispo", clip_high=0.5)
_CREDIT = noise(3, 5, seed=2)

EXERCISES = {
    "token_entropies": Exercise(
        _entropies,
        [(tensor([[[0.0, 0.0], [5.0, 0.0]]]),), (noise(3, 5, 7),)],
        {
            "Entropy is never negative. A minus sign is missing.": lambda x: -_entropies(x),
            "That is the likeliest token's surprise. Average the surprise over all tokens.": (
                lambda logits: -logits.log_softmax(dim=-1).amax(dim=-1)
            ),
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
    "reply_ratios": Exercise(
        _one_ratio,
        [(*_PAIR, ragged_mask(2)), (_NEW, _OLD, _MASK)],
        {
            "The values are right, but the tokens share one gradient. Detach the completion's "
            "ratio, and multiply by a factor of 1 that has the token's own.": _shared_gradient,
            "That is the product of the ratios. Take the mean of their logarithms, not the sum.": (
                lambda new, old, mask: (
                    (((new - old) * mask).sum(1, keepdim=True).detach() + new - new.detach()).exp()
                    * mask
                )
            ),
            "Padding got into your mean.": (
                lambda new, old, mask: _one_ratio(new, old, mask | True) * mask
            ),
        },
    ),
    "cispo_objective": Exercise(
        _cispo,
        [(*_PAIR, tensor([[1.0, -1.0]]), 2.0), (_NEW, _OLD, _CREDIT, 1.3)],
        {
            "The gradient also flows through your weight. Detach it.": (
                lambda new, old, credit, cap: (new - old).exp().clamp(max=cap) * credit * new
            ),
            "Your weight has no cap.": lambda new, old, credit, cap: _cispo(new, old, credit, 1e9),
        },
    ),
    "any_policy_loss": Exercise(
        _loss,
        [
            (*_PAIR, torch.ones(1, 2), torch.full((1, 2), 0.5), LossSettings()),
            *((_NEW, _OLD, _CREDIT, _MASK / 11, rule) for rule in _RULES),
        ],
        {
            "You always took each token's own ratio. Look at `settings.ratio`.": (
                _always(ratio="token")
            ),
            "You always clipped as PPO does. Look at `settings.clipping`.": (
                _always(clipping="ppo")
            ),
            "That is the objective. The loss is its negative.": lambda *given: -_loss(*given),
        },
    ),
    "gradient_weights": Exercise(
        _weights,
        [
            (_PAIR[0].detach(), _PAIR[1], tensor([[2.0, 0.0]]), _RULES[2]),
            *((_NEW.detach(), _OLD, _CREDIT, rule) for rule in _RULES),
        ],
        {
            "That is the loss's own gradient, which points the other way.": (
                lambda *given: -_weights(*given)
            ),
            "That is the whole push on each token. Divide by its advantage.": (
                lambda *given: _weights(*given) * given[2]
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
