"""The whole method that the student builds, and the mistakes that get a hint."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from course.chapters.assembly import Assembly, Results, credit_of, slopes_of, written_chains
from course.chapters.exercise import noise
from course.credit import GRPO, grpo_advantages
from course.losses import LossSettings, average_weights, policy_loss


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
        weights = average_weights(weights > 0, "sequence", weights.shape[1], torch.arange(len(old)))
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
