"""A reconstruction of RREDCoT (Ielanskyi et al., 2026, arXiv 2606.06475).

We could read only the abstract and summaries, so no equation here has the paper's number. The
model's probability of a reference solution, after a prefix, stands in for that prefix's value. We
call it the potential. Two rules turn its changes into advantages.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from course.errors import require_whole
from course.functional.gae import td_errors
from course.functional.tensors import masked, precise, step_lengths, to_tokens

CANCELLATION = 0.1  # Keeps the shares' absolute values from adding up to more than 10.


def potential_advantages(
    potentials: Tensor, rewards: Tensor, segment_ids: Tensor, mask: Tensor, by_length: bool = False
) -> Tensor:
    """Our rule: a segment's advantage is its change in potential, as if that were a value.

        A_j = Phi_(j+1) - Phi_j, where the potential after the last segment is the reward

    potentials   (batch, segments), each of the prefix before its segment
    rewards      (batch,)
    segment_ids  (batch, time): each token's segment
    mask         (batch, time), as is the result
    by_length    divide a segment's credit among its tokens. If false, each gets all of it

    >>> potentials, segments = torch.tensor([[0.75, 0.25]]), torch.tensor([[0, 0, 1]])
    >>> potential_advantages(potentials, torch.tensor([0.0]), segments, torch.ones(1, 3))
    tensor([[-0.5000, -0.5000, -0.2500]])
    """
    lengths = step_lengths(segment_ids, mask)
    changes = td_errors(rewards, potentials, lengths > 0)
    return to_tokens(_per_token(changes, lengths, by_length), segment_ids, mask)


def redistributed_advantages(
    potentials: Tensor,
    rewards: Tensor,
    advantages: Tensor,
    segment_ids: Tensor,
    mask: Tensor,
    by_length: bool = True,
) -> Tensor:
    """The rule nearest the summaries: the changes only share out a completion's advantage.

        sigma_j = (Phi_(j+1) - Phi_j) / (R - Phi_0)
        A_t = A * sigma_j * completion's length / segment's length, for each token t of segment j

    With shares in proportion to length, this is the sequence-level advantage again.

    advantages  (batch,), such as GRPO's. The rest are as in `potential_advantages`

    >>> potentials, segments = torch.tensor([[0.8, 0.2]]), torch.tensor([[0, 1]])
    >>> rewards, advantages = torch.tensor([0.0]), torch.tensor([-1.0])
    >>> redistributed_advantages(potentials, rewards, advantages, segments, torch.ones(1, 2))
    tensor([[-1.5000, -0.5000]])
    """
    lengths = step_lengths(segment_ids, mask)
    changes = td_errors(rewards, potentials, lengths > 0)
    credit = advantages[:, None] * segment_shares(changes, advantages, lengths)
    return to_tokens(_per_token(credit, lengths, by_length), segment_ids, mask)


def _per_token(credit: Tensor, lengths: Tensor, by_length: bool) -> Tensor:
    if not by_length:
        return credit
    return credit * lengths.sum(dim=1, keepdim=True) / lengths.clamp(min=1)


def needs_guard(changes: Tensor, advantages: Tensor) -> Tensor:
    """Whether dividing by the changes' sum would blow them up, or reverse their signs."""
    total = changes.sum(dim=1)
    cancels = total.abs() <= CANCELLATION * changes.abs().sum(dim=1) + 1e-8
    return cancels | (advantages * total < 0)


def segment_shares(changes: Tensor, advantages: Tensor, lengths: Tensor) -> Tensor:
    """Shares that add up to 1, and may be negative. A guarded row shares by length, like GRPO."""
    changes = masked(changes, lengths > 0)
    by_change = changes / changes.sum(dim=1, keepdim=True)
    by_length = lengths / lengths.sum(dim=1, keepdim=True).clamp(min=1)
    return torch.where(needs_guard(changes, advantages)[:, None], by_length, by_change)


def reference_score(logprobs: Tensor, mask: Tensor, mean: bool) -> Tensor:
    """The product of each row's token probabilities, or else their `mean`."""
    logprobs = masked(precise(logprobs), mask)
    if mean:
        return (logprobs.exp() * mask).sum(dim=-1) / mask.sum(dim=-1)
    return logprobs.sum(dim=-1).exp()


def likelihood_ratio(after_prefix: Tensor, after_reference: Tensor) -> Tensor:
    """From the same text's two log-probabilities. Wording that is unlikely after both cancels."""
    return (after_prefix - after_reference).clamp(max=0).exp()


def merge_by_entropy(entropies: Sequence[float], target: int) -> list[int]:
    """Each piece's segment, once the neighbours of least total entropy have been merged.

    Merging stops when `target` segments remain. Ties go to the left.
    """
    require_whole("The number of segments", target, 1)
    totals = list(entropies)
    sizes = [1] * len(entropies)
    while len(totals) > target:
        left = min(range(len(totals) - 1), key=lambda i: totals[i] + totals[i + 1])
        totals[left] += totals.pop(left + 1)
        sizes[left] += sizes.pop(left + 1)
    return [segment for segment, size in enumerate(sizes) for _ in range(size)]
