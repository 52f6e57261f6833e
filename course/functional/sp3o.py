"""SP³O (Li et al., 2026, arXiv 2609.18708): PPO whose critic is trained at a few positions."""

from collections.abc import Sequence

import torch
from torch import Tensor

from course.errors import CourseError, require_number, require_whole
from course.functional.losses import aggregation_weights, value_loss

ANCHORS = (0.3, 0.6, 0.9)


def sp3o_value_loss(
    values: Tensor,
    old_values: Tensor,
    targets: Tensor,
    mask: Tensor,
    ratios: Sequence[float] = ANCHORS,
    clip: float = 0.2,
) -> Tensor:
    """The critic's squared error, at each completion's anchors alone (Eq. 6).

        L = mean((V_t - G_t) ** 2 for t in the anchors)

    As in the authors' code, the mean is within each row first, and the error is clipped. The
    policy still learns at every token, from `gae`.

    values  (batch, time), with a gradient. The other tensors have its shape

    >>> values = torch.tensor([[0.0, 0.5, 0.5, 0.0]])
    >>> sp3o_value_loss(values, values, torch.ones(1, 4), torch.ones(1, 4))
    tensor(0.2500)
    """
    weights = aggregation_weights(anchor_mask(mask, ratios), "sequence")
    return value_loss(values, old_values, targets, weights, clip)


def anchor_mask(
    mask: Tensor,
    ratios: Sequence[float] = ANCHORS,
    tail_ratio: float | None = None,
    tail_min_length: int = 1,
) -> Tensor:
    """Mark the token at each share of a row's length, as the authors' code does.

        position = round(ratio * (length - 1)), with halves going to the even number

    mask        (batch, time), as is the result
    tail_ratio  of one more anchor, in rows of at least `tail_min_length` tokens

    >>> anchor_mask(torch.ones(1, 16)).nonzero()[:, 1]
    tensor([ 4,  9, 14])
    """
    require_ratios(ratios)
    mask = mask.bool()
    last = (mask.sum(dim=1, keepdim=True) - 1).cpu().double()  # float32 would round otherwise.
    shares = torch.tensor(ratios, dtype=torch.float64)
    # Only a ratio of 1, or the tail, may take the last position of a longer row.
    latest = (last - (shares < 1).long()).clamp(min=0)
    places = torch.minimum((last * shares).round(), latest)
    if tail_ratio is not None:
        require_number("tail_ratio", tail_ratio, 0, 1)
        require_whole("tail_min_length", tail_min_length, 1)
        tail = torch.where(last + 1 >= tail_min_length, (last * tail_ratio).round(), -1)
        places = torch.cat([places, tail], dim=1)
    positions = mask.cumsum(dim=1) - 1
    is_anchor = positions[:, :, None] == places.long().to(mask.device)[:, None]
    return mask & is_anchor.any(dim=2)


def random_anchor_mask(mask: Tensor, count: int, seed: int) -> Tensor:
    """The paper's ablation: `count` random tokens of each row, or all of a shorter row's."""
    mask = mask.bool()
    lots = torch.rand(mask.shape, generator=torch.Generator().manual_seed(seed)).to(mask.device)
    ranks = (lots + ~mask).argsort(dim=1).argsort(dim=1)
    return mask & (ranks < count)


def require_ratios(ratios: object) -> None:
    if not isinstance(ratios, list | tuple) or not ratios:
        raise CourseError(
            f"anchors must be a list of ratios such as [0.3,0.6,0.9], but it is {ratios!r}."
        )
    for ratio in ratios:
        require_number("An anchor is a share of the completion's length, so it", ratio, 0, 1)
    if list(ratios) != sorted(set(ratios)):
        raise CourseError(f"anchors must rise, with no repeats. Use {sorted(set(ratios))}.")
