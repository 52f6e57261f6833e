"""Dr. GRPO (Liu et al., 2025, arXiv 2503.20783)."""

from torch import Tensor

from course.functional.groups import GroupIds, centred
from course.functional.tensors import broadcast


def dr_grpo_advantages(rewards: Tensor, group_ids: GroupIds, mask: Tensor | None = None) -> Tensor:
    """GRPO without the division by the standard deviation (§3.2).

        A_i = R_i - mean(R)

    The paper's other change is to the loss: see the aggregation "constant".

    rewards    (batch,)
    group_ids  (batch,)
    mask       (batch, time). With it the result has that shape, and without it (batch,)

    >>> dr_grpo_advantages(torch.tensor([1.0, 0.0]), [7, 7], torch.tensor([[1, 1], [1, 0]]))
    tensor([[ 0.5000,  0.5000],
            [-0.5000,  0.0000]])
    """
    return broadcast(centred(rewards, group_ids).float(), mask)
