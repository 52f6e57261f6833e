"""Cases and small rules that the checks of more than one chapter use."""

from collections.abc import Callable

import torch
from torch import Tensor, tensor

from course.chapters.exercise import noise, ragged_mask
from course.functional.gae import td_errors
from course.functional.losses import aggregation_weights


def to_go(rewards: Tensor) -> Tensor:
    return rewards.flip(1).cumsum(1).flip(1)


MASKED = ragged_mask(5, 1, 3)


def players(worths: Tensor) -> Tensor:
    return torch.arange(len(worths).bit_length() - 1)


def differences(worths: Tensor) -> Tensor:
    return worths[-1] - worths[len(worths) - 1 - 2 ** players(worths)]


GLOVES = tensor([0.0, 0, 0, 1, 0, 1, 0, 1])


def by_row(estimator: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """Adapt a library estimator to rewards laid out with one group on each row."""

    def on_rows(rewards: Tensor) -> Tensor:
        group_ids = torch.arange(len(rewards)).repeat_interleave(rewards.shape[1])
        return estimator(rewards.flatten(), group_ids).view_as(rewards)

    return on_rows


def centred(rewards: Tensor) -> Tensor:
    return rewards - rewards.mean(1, keepdim=True)


def sequence_average(values: Tensor, mask: Tensor) -> Tensor:
    return (values * aggregation_weights(mask, "sequence")).sum()


def token_average(values: Tensor, mask: Tensor) -> Tensor:
    return (values * aggregation_weights(mask, "token")).sum()


GROUPS = [
    (tensor([[1.0, 0.0, 0.0, 0.0]]),),
    (tensor([[1.0, 1.0, 1.0], [0.0, 1.0, 1.0]]),),
    (noise(3, 5),),
]


RAGGED = [
    (tensor([[1.0, 3.0], [8.0, 100.0]]), ragged_mask(2, 1)),
    (noise(3, 5).requires_grad_(), ragged_mask(5, 1, 3)),
]


def potential_changes(potentials: Tensor, rewards: Tensor, lengths: Tensor) -> Tensor:
    return td_errors(rewards, potentials, lengths > 0)


def critic_weights(supervised: Tensor, pooled: bool) -> Tensor:
    return aggregation_weights(supervised, "token" if pooled else "sequence")


def clipped_value_errors(values: Tensor, old: Tensor, targets: Tensor, clip: float) -> Tensor:
    kept_near = old + (values - old).clamp(-clip, clip)
    return torch.maximum((values - targets) ** 2, (kept_near - targets) ** 2)


def bounded_weights(scores: Tensor, lam_min: float = 0.8, lam_max: float = 1.2) -> Tensor:
    return lam_min + (lam_max - lam_min) * scores
