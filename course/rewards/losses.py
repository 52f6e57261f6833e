"""Losses on pairs of completions, and the policy at which they aim.

A log-ratio is log π(completion) − log π_ref(completion), summed over the whole completion.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from course.errors import require_number

PerPair = Float[Tensor, " pairs"]
PerCompletion = Float[Tensor, "... completions"]


def bradley_terry_loss(chosen: PerPair, rejected: PerPair) -> Tensor:
    """The mean negative log-likelihood of the verdicts, given each completion's reward."""
    return -F.logsigmoid(chosen - rejected).mean()


def dpo_loss(chosen: PerPair, rejected: PerPair, beta: float) -> Tensor:
    """Bradley-Terry with β times the log-ratio as the reward (Rafailov et al., 2023)."""
    return bradley_terry_loss(beta * chosen, beta * rejected)


def apo_zero_loss(chosen: PerPair, rejected: PerPair, beta: float) -> Tensor:
    """Raise the chosen completion and lower the rejected one (D'Oosterlinck et al., 2024)."""
    return (1 - torch.sigmoid(beta * chosen) + torch.sigmoid(beta * rejected)).mean()


def apo_down_loss(chosen: PerPair, rejected: PerPair, beta: float) -> Tensor:
    """Hold the chosen completion down, and lower the rejected one further."""
    return (torch.sigmoid(beta * chosen) + 1 - torch.sigmoid(beta * (chosen - rejected))).mean()


PAIR_LOSSES: dict[str, Callable[[PerPair, PerPair, float], Tensor]] = {
    "dpo": dpo_loss,
    "apo_zero": apo_zero_loss,
    "apo_down": apo_down_loss,
}


def optimal_policy(reference: PerCompletion, rewards: PerCompletion, beta: float) -> PerCompletion:
    """The probabilities that maximise the expected reward minus β KL(policy, reference)."""
    require_number("beta", beta, 1e-9)
    return (reference.log() + rewards / beta).softmax(dim=-1)


def kl_divergence(policy: PerCompletion, reference: PerCompletion) -> Tensor:
    return (torch.xlogy(policy, policy) - torch.xlogy(policy, reference)).sum(dim=-1)
