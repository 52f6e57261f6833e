"""AgentPRM (Xi et al., 2025, arXiv 2511.08325): a process reward model (PRM) for agents.

The PRM's score M_t estimates the promise of step t, which is its Q. The step's progress is
M_t - M_(t-1). Here time counts steps, or turns.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from course.errors import one_of
from course.functional.gae import discounted_sums
from course.functional.groups import GroupIds, centred
from course.functional.tensors import broadcast, is_last, masked, require_shape

PROGRESS_TARGETS = ("label_difference", "advantage")


def agentprm_loss(
    scores: Tensor,
    rewards: Tensor,
    mask: Tensor,
    *,
    lam: float = 0.95,
    gamma: float = 1.0,
    beta: float = 1.0,
    progress_target: str = "label_difference",
) -> Tensor:
    """Fit the PRM to labels that GAE makes from its own scores and the outcome.

        L_Q = mean((M_t - Q_t) ** 2) / 2                                Eq. 4
        L_A = mean(((M_t - M_(t-1)) - (Q_t - Q_(t-1))) ** 2)            Eq. 9
        L = L_Q + beta * L_A                                            Eq. 10

    scores           (batch, steps), with a gradient
    rewards          (batch,)
    mask             (batch, steps)
    progress_target  "advantage" fits the progress to GAE's advantage instead (Eq. 6)

    >>> agentprm_loss(torch.tensor([[0.5, 0.5]]), torch.tensor([1.0]), torch.ones(1, 2), lam=1.0)
    tensor(0.1250)
    """
    targets = promise_targets(scores, rewards, mask, lam, gamma)
    progress = progress_loss(scores, targets, mask, progress_target)
    return promise_loss(scores, targets, mask) + beta * progress


def agentprm_advantages(
    scores: Tensor, group_ids: GroupIds, mask: Tensor, per_step: bool = False
) -> Tensor:
    """Train on the PRM: a trajectory's reward is its last step's score.

        A = M_T - mean(M_T over the group)

    That use is second-hand, from accounts of an appendix. The paper's baseline is a critic. We do
    not divide by the deviation, which in a group of failures is all the PRM's noise.

    scores     (batch, steps)
    group_ids  (batch,)
    mask       (batch, steps), as is the result
    per_step   our extension: each step gets its progress, and a first step is compared with its
               group's other first steps

    >>> agentprm_advantages(torch.tensor([[0.5, 1.0], [0.5, 0.0]]), [0, 0], torch.ones(2, 2))
    tensor([[ 0.5000,  0.5000],
            [-0.5000, -0.5000]])
    """
    if not per_step:
        return broadcast(centred(last_scores(scores, mask), group_ids).float(), mask)
    progress = scores - previous(scores)
    progress[:, 0] = centred(scores[:, 0], group_ids)
    return masked(progress, mask)


def promise_targets(
    scores: Tensor, rewards: Tensor, mask: Tensor, lam: float = 0.95, gamma: float = 1.0
) -> Tensor:
    """The labels Q_t: the score before each step, plus GAE's advantage (Eq. 12 to 14)."""
    require_shape("scores", scores, mask.shape, "one for each step")
    require_shape("rewards", rewards, mask.shape[:1], "one for each trajectory")
    scores = masked(scores.detach(), mask)
    # Our repair of Eq. 12: the outcome replaces the last score. Adding it would count it twice.
    after = torch.where(is_last(mask), rewards[:, None], gamma * scores)
    residuals = masked(after - previous(scores), mask)
    advantages = discounted_sums(residuals, gamma * lam)
    return masked(previous(scores) + advantages, mask)


def promise_loss(scores: Tensor, targets: Tensor, mask: Tensor) -> Tensor:
    return (scores - targets.detach())[mask.bool()].square().mean() / 2


def progress_loss(
    scores: Tensor, targets: Tensor, mask: Tensor, target: str = "label_difference"
) -> Tensor:
    """First steps have no progress, but count in the mean."""
    if one_of("progress target", target, PROGRESS_TARGETS) == "label_difference":
        wanted = targets.diff()
    else:
        wanted = targets[:, 1:] - scores[:, :-1]
    errors = scores.diff() - wanted.detach()
    return errors[mask[:, 1:].bool()].square().sum() / mask.sum()


def previous(values: Tensor) -> Tensor:
    """Each step's predecessor, with 0 before the first."""
    return F.pad(values[:, :-1], (1, 0))


def last_scores(scores: Tensor, mask: Tensor) -> Tensor:
    return masked(scores, is_last(mask)).sum(dim=1)
