"""REINFORCE leave-one-out (Kool et al., 2019; Ahmadian et al., 2024, arXiv 2402.14740)."""

from torch import Tensor

from course.functional.groups import GroupIds, centred, group_sizes
from course.functional.tensors import broadcast


def rloo_advantages(rewards: Tensor, group_ids: GroupIds, mask: Tensor | None = None) -> Tensor:
    """Each reward minus the mean of the others in its group of G (Ahmadian et al., §2.3).

        A_i = R_i - sum(R_j for j != i) / (G - 1) = (R_i - mean(R)) * G / (G - 1)

    rewards    (batch,)
    group_ids  (batch,)
    mask       (batch, time). With it the result has that shape, and without it (batch,)

    >>> rloo_advantages(torch.tensor([1.0, 0.0, 0.0]), [0, 0, 0])
    tensor([ 1.0000, -0.5000, -0.5000])
    """
    deviations = centred(rewards, group_ids)
    sizes = group_sizes(group_ids, rewards)
    advantages = deviations * sizes / (sizes - 1).clamp(min=1)
    return broadcast(advantages.float(), mask)
