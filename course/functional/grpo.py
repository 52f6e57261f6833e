"""GRPO (Shao et al., 2024, arXiv 2402.03300)."""

import torch
from torch import Tensor

from course.functional.groups import GroupIds, centred, group_sizes, group_std
from course.functional.tensors import broadcast


def grpo_advantages(
    rewards: Tensor, group_ids: GroupIds, mask: Tensor | None = None, *, eps: float = 1e-6
) -> Tensor:
    """Standardise each group's rewards (§4.1.2).

        A_i = (R_i - mean(R)) / (std(R) + eps)

    rewards    (batch,)
    group_ids  (batch,)
    mask       (batch, time). With it the result has that shape, and without it (batch,)

    >>> grpo_advantages(torch.tensor([1.0, 0.0, 0.0, 0.0]), ["a", "a", "a", "a"])
    tensor([ 1.5000, -0.5000, -0.5000, -0.5000])
    """
    deviations = centred(rewards, group_ids)
    is_alone = group_sizes(group_ids, rewards) == 1
    std = torch.where(is_alone, 1.0, group_std(rewards, group_ids))
    advantages = deviations / (std + eps)
    return broadcast(advantages.float(), mask)
