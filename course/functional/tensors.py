"""Move numbers between completions, steps and tokens, and check their shapes."""

from collections.abc import Sequence

import torch
from torch import Tensor

from course.errors import CourseError


def require_shape(name: str, tensor: object, shape: Sequence[int], meaning: str) -> None:
    if not isinstance(tensor, Tensor):
        raise CourseError(f"{name} must be a tensor ({meaning}), not {type(tensor).__name__}.")
    if tuple(tensor.shape) != tuple(shape):
        raise CourseError(
            f"{name} has shape {tuple(tensor.shape)}, but needs {tuple(shape)}: {meaning}."
        )


def require_finite(name: str, tensor: Tensor, fix: str) -> None:
    bad = (~tensor.isfinite()).nonzero()
    if len(bad):
        value = tensor[tuple(bad[0])].item()
        raise CourseError(f"{name} is {value} in row {int(bad[0, 0])}. {fix}")


def precise(values: Tensor) -> Tensor:
    """In float64, except on Apple's GPUs, which lack it."""
    return values.float() if values.device.type == "mps" else values.double()


def masked(values: Tensor, mask: Tensor) -> Tensor:
    """Zero outside the mask. Unlike a product, this also removes a NaN in the padding."""
    return torch.where(mask.bool(), values, 0.0)


def broadcast(values: Tensor, mask: Tensor | None) -> Tensor:
    """Copy each row's number to all of its tokens. Without a mask, leave it as it is."""
    if mask is None:
        return values
    require_shape("The value to broadcast", values, mask.shape[:1], "one for each row of the mask")
    return masked(values[:, None], mask)


def is_last(mask: Tensor) -> Tensor:
    """Mark the last true entry of each row."""
    mask = mask.bool()
    return mask & (mask.cumsum(dim=1) == mask.sum(dim=1, keepdim=True))


def per_position(rewards: Tensor, mask: Tensor) -> Tensor:
    """Rewards in the shape of `mask`. An outcome reward, (batch,), goes on the last position."""
    if isinstance(rewards, Tensor) and rewards.shape == mask.shape[:1]:
        return masked(rewards[:, None], is_last(mask))
    require_shape("rewards", rewards, mask.shape, "one for each position, or one for each row")
    return masked(rewards, mask)


def step_sums(values: Tensor, step_ids: Tensor, mask: Tensor) -> Tensor:
    """From (batch, time) to (batch, steps). `step_ids` numbers each row's steps from 0."""
    require_shape("step_ids", step_ids, mask.shape, "one for each token")
    step_ids = step_ids * mask.bool()
    sums = values.new_zeros(len(mask), int(step_ids.max()) + 1)
    return sums.scatter_add(1, step_ids, masked(values, mask))


def step_lengths(step_ids: Tensor, mask: Tensor) -> Tensor:
    """The number of tokens in each step, and zero after a row's last step."""
    return step_sums(mask.float(), step_ids, mask).long()


def to_tokens(values: Tensor, step_ids: Tensor, mask: Tensor) -> Tensor:
    """From (batch, steps) to (batch, time): each token gets its step's number."""
    return masked(values.gather(1, step_ids * mask.bool()), mask)


def spread_mask(mask: Tensor, most: int) -> Tensor:
    """Keep at most so many true entries of each row, evenly spread, beginning with the first."""
    lengths = mask.sum(dim=1, keepdim=True).clamp(min=1)
    places = mask.cumsum(dim=1) - 1
    return mask & (places * most % lengths < most)
