"""Statistics of groups. Each function returns one entry for each member, in the order given."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from course.functional.tensors import precise, require_finite, require_shape

GroupIds = Tensor | Iterable[Any]


def group_index(group_ids: GroupIds, like: Tensor | None = None) -> Tensor:
    """Number the groups 0, 1, 2, ... on the device of `like`. A tensor's ids keep their order."""
    if isinstance(group_ids, Tensor):
        index = group_ids.unique(return_inverse=True)[1]
    else:
        numbers: dict[Any, int] = {}
        # Tensors that are equal hash differently, so take each one's number.
        names = [name.item() if isinstance(name, Tensor) else name for name in group_ids]
        index = torch.tensor([numbers.setdefault(name, len(numbers)) for name in names]).long()
    return index if like is None else index.to(like.device)


def group_sum(values: Tensor, group_ids: GroupIds) -> Tensor:
    index = group_index(group_ids, values)
    return torch.zeros_like(values).index_add(0, index, values)[index]


def group_sizes(group_ids: GroupIds, like: Tensor | None = None) -> Tensor:
    index = group_index(group_ids, like)
    return index.bincount()[index]


def is_zero_variance(rewards: Tensor, group_ids: GroupIds) -> Tensor:
    """Whether every reward in the member's group is the same."""
    index = group_index(group_ids, rewards)
    empty = torch.zeros_like(rewards)
    lowest = empty.scatter_reduce(0, index, rewards, "amin", include_self=False)
    highest = empty.scatter_reduce(0, index, rewards, "amax", include_self=False)
    return (lowest == highest)[index]


def centred(rewards: Tensor, group_ids: GroupIds) -> Tensor:
    """Each reward minus its group's mean, in float64. As in verl, a group of one has mean 0."""
    index = group_index(group_ids)
    require_shape("rewards", rewards, index.shape, "one for each group id")
    require_finite("The reward", rewards, "Give every completion a number.")
    rewards = precise(rewards)
    sizes = group_sizes(index, rewards)
    deviations = rewards - group_sum(rewards, index) / sizes
    # Equal rewards must give exactly zero, or dividing by their deviation magnifies rounding.
    deviations = torch.where(is_zero_variance(rewards, index), 0.0, deviations)
    return torch.where(sizes == 1, rewards, deviations)


def group_std(rewards: Tensor, group_ids: GroupIds) -> Tensor:
    """The standard deviation, with Bessel's correction. It is 0 in a group of one."""
    index = group_index(group_ids, rewards)
    sizes = group_sizes(index)
    squares = centred(rewards, index) ** 2 * (sizes > 1)
    return (group_sum(squares, index) / (sizes - 1).clamp(min=1)).sqrt()


def beats(rewards: Tensor, group_ids: GroupIds) -> Tensor:
    """Entry [i, j] says whether i earned more than j, in the same group."""
    index = group_index(group_ids, rewards)
    return (rewards[:, None] > rewards) & (index[:, None] == index)
