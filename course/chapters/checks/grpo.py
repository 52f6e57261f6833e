"""04 · GRPO: the exercises' answers, and the mistakes that get a hint."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, tensor

from course.chapters.assembly import Assembly, Results, credit_of, slopes_of, written_chains
from course.chapters.exercise import Exercise, noise
from course.chapters.shared_cases import (
    GROUPS,
    RAGGED,
    by_row,
    centred,
    sequence_average,
    token_average,
)
from course.credit import grpo_advantages
from course.credit.episode_level.grpo import GRPO
from course.functional.losses import (
    aggregation_weights,
    clipped_surrogate,
    importance_ratio,
    k1,
    k2,
    k3,
)
from course.losses import LossSettings, policy_loss


class YourGRPO(GRPO):
    def batch_loss(
        self,
        logprobs: Tensor,
        old: Tensor,
        reference: Tensor | None,
        credit: Tensor,
        weights: Tensor,
        settings: LossSettings,
    ) -> Tensor:
        weights = aggregation_weights(
            weights > 0, "sequence", weights.shape[1], torch.arange(len(old))
        )
        return policy_loss(logprobs, old, reference, credit, weights, settings)


class _OneGroup(YourGRPO):
    def advantages(self, rewards: Tensor, group_ids: Tensor) -> Tensor:
        return grpo_advantages(rewards, torch.zeros_like(group_ids))


class _Uphill(YourGRPO):
    def batch_loss(self, *parts: Any) -> Tensor:
        return -super().batch_loss(*parts)


class _NoPenalty(YourGRPO):
    def batch_loss(self, *parts: Any) -> Tensor:
        return YourGRPO().batch_loss(*(*parts[:5], replace(parts[5], beta=0.0)))


class _RewardsDrift(YourGRPO):
    def batch_loss(self, *parts: Any) -> Tensor:
        return 2 * _NoPenalty().batch_loss(*parts) - super().batch_loss(*parts)


def _trial(method: Any) -> Results:
    episodes, context = written_chains()
    old, shape = episodes.logprobs, episodes.mask.shape
    now, reference = (old + 0.3 * noise(*shape)).requires_grad_(), old + noise(*shape, seed=1)
    rest = noise(*shape, seed=2), GRPO().loss_weights(episodes, context)
    loss = method.batch_loss(now, old, reference, *rest, LossSettings(beta=0.5))
    return {
        "The credit": credit_of(method, episodes, context),
        "The loss": loss,
        "The loss with no penalty": method.batch_loss(now, old, None, *rest, LossSettings()),
        "The gradient of the loss, times 100,": slopes_of(loss, now),
    }


WHOLE = Assembly(
    YourGRPO,
    _trial,
    {
        "You treated the batch as one group. Give each prompt its own row of rewards.": _OneGroup,
        "That is the objective, which we want to raise. A loss has the opposite sign.": _Uphill,
        "The KL penalty is missing. Add it when `settings.beta` is not zero.": _NoPenalty,
        "Your loss falls as the policy drifts. The penalty must add to it.": _RewardsDrift,
    },
)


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
            "That is one mean over all tokens, which DAPO uses. GRPO averages each completion "
            "first.": (token_average),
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
