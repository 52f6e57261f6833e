"""Generalised advantage estimation (Schulman et al., 2015, arXiv 1506.02438).

These functions do not care where the values came from: a critic, rollouts or a table.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from course.functional.tensors import masked, per_position, precise, require_shape


def td_errors(rewards: Tensor, values: Tensor, mask: Tensor, gamma: float = 1.0) -> Tensor:
    """The temporal-difference error of each position (§3). After the last, the value is 0.

        delta_t = r_t + gamma * V_(t+1) - V_t

    rewards  (batch, time), or an outcome reward, (batch,)
    values   (batch, time), each of the state before its position
    mask     (batch, time), with no gaps

    >>> td_errors(torch.tensor([0.0]), torch.tensor([[0.5, 0.75, 0.25]]), torch.ones(1, 3))
    tensor([[ 0.2500, -0.5000, -0.2500]])
    """
    require_shape("values", values, mask.shape, "one for each entry of the mask")
    values = masked(values, mask)
    next_values = F.pad(values[:, 1:], (0, 1))
    return masked(per_position(rewards, mask) + gamma * next_values - values, mask)


def discounted_sums(terms: Tensor, decay: float) -> Tensor:
    """Along each row, every entry plus `decay` times the sum that starts after it."""
    sums = terms.clone()
    columns = sums.unbind(dim=1)
    for t in reversed(range(len(columns) - 1)):
        columns[t].add_(decay * columns[t + 1])
    return sums


def returns_to_go(rewards: Tensor) -> Tensor:
    """Along each row, the sum from each entry to the end."""
    return rewards.flip(-1).cumsum(dim=-1).flip(-1)


def gae(
    rewards: Tensor, values: Tensor, mask: Tensor, gamma: float = 1.0, lam: float = 1.0
) -> Tensor:
    """A discounted sum of TD errors (Eq. 16).

        A_t = sum((gamma * lam) ** k * delta_(t+k) for k = 0, 1, ...)

    Masked tokens, such as a tool's, are jumped over, as in verl. Nothing is bootstrapped after the
    last token, even of a truncated completion. Add `values` to the result for a critic's targets.

    rewards  (batch, time), or an outcome reward, (batch,)
    values   (batch, time), each of the state before its token
    mask     (batch, time)

    >>> gae(torch.tensor([0.0]), torch.tensor([[0.5, 0.75, 0.25]]), torch.ones(1, 3), lam=0.5)
    tensor([[-0.0625, -0.6250, -0.2500]])
    """
    require_shape("values", values, mask.shape, "one for each token")
    mask = mask.bool()
    rewards = per_position(rewards, mask)
    # Move the real tokens to the front of their rows, and put them back at the end.
    order = (~mask).byte().argsort(dim=1, stable=True)
    rewards = rewards.gather(1, order)
    values = values.detach().gather(1, order)
    errors = td_errors(rewards, values, mask.gather(1, order), gamma)
    advantages = discounted_sums(errors, gamma * lam)
    return advantages.scatter(1, order, advantages)


def whiten(advantages: Tensor, mask: Tensor) -> Tensor:
    """Mean 0 and variance 1 over the batch's tokens. This is implementations' step, not a paper's.

    advantages  (batch, time). If all are equal, or there is only one, the result is 0
    mask        (batch, time)

    >>> whiten(torch.tensor([[1.0, 2.0, 3.0, 99.0]]), torch.tensor([[1, 1, 1, 0]]))
    tensor([[-1.,  0.,  1.,  0.]])
    """
    real = precise(advantages[mask.bool()])
    if len(real) < 2:
        return torch.zeros_like(advantages)
    whitened = (precise(advantages) - real.mean()) / (real.var() + 1e-8).sqrt()
    return masked(whitened, mask).to(advantages.dtype)


def explained_variance(values: Tensor, targets: Tensor, mask: Tensor) -> Tensor:
    """1 for a perfect critic and 0 for a constant one. Also 0 if the targets do not vary."""
    mask = mask.bool()
    variance = targets[mask].var(correction=0) if mask.any() else 0.0
    if variance < 1e-12:
        return values.new_zeros(())
    return 1 - (targets - values)[mask].var(correction=0) / variance
