"""The exercises' answers, and the mistakes that get a hint."""

from collections.abc import Callable

import torch.nn.functional as F
from torch import Tensor, tensor

from course.chapters.exercise import Exercise, noise, ragged_mask
from course.credit.segment_level.potentials import reference_score
from course.credit.segment_level.rredcot import segment_credit, segment_shares
from course.credit.segment_level.segments import merge_by_entropy


def _merged_with(choose: Callable[[list[float]], int]) -> Callable[[Tensor, int], Tensor]:
    """Merge down to the target, with `choose` naming the left piece of the next pair."""

    def merge(entropies: Tensor, target: int) -> Tensor:
        totals, sizes = entropies.tolist(), [1] * len(entropies)
        while len(totals) > target:
            left = choose(totals)
            totals[left] += totals.pop(left + 1)
            sizes[left] += sizes.pop(left + 1)
        return tensor(sizes)

    return merge


def _pair_sums(totals: list[float]) -> Tensor:
    return tensor(totals[:-1]) + tensor(totals[1:])


def _shares(changes: Tensor, advantage: float, lengths: Tensor) -> Tensor:
    return segment_shares(changes[None], tensor([advantage]), lengths[None])[0]


def _credit(shares: Tensor, advantage: float, lengths: Tensor) -> Tensor:
    return segment_credit(shares[None], tensor([advantage]), lengths[None])[0]


def _shaped(rewards: Tensor, potentials: Tensor) -> Tensor:
    return rewards + F.pad(potentials[1:], (0, 1)) - potentials


_LENGTHS = tensor([4, 2, 2, 2])


EXERCISES = {
    "shaped_rewards": Exercise(
        _shaped,
        [(tensor([0.0, 0.0, 1.0]), tensor([0.2, 0.5, 0.4])), (noise(5), noise(5, seed=1))],
        {
            "The sign is reversed. A step that raises the potential should gain.": (
                lambda r, phi: _shaped(r, -phi)
            ),
            "You added the next potential but did not take away the current one, so the agent "
            "is paid for every step that it stays somewhere good.": (
                lambda r, phi: _shaped(r, phi) + phi
            ),
            "Your last step keeps its potential. After the end it must be 0, or the total "
            "depends on where the episode stops.": lambda r, phi: r + F.pad(phi.diff(), (0, 1)),
        },
    ),
    "merge_pieces": Exercise(
        lambda entropies, target: tensor(merge_by_entropy(entropies.tolist(), target)).bincount(),
        [
            (tensor([2.0, 0.25, 0.5, 1.5, 1.0]), 3),
            (tensor([5.0, 0.1, 4.0, 1.0, 1.0, 6.0]), 5),
            (noise(11).exp(), 4),
            (tensor([1.0, 1.0]), 8),
        ],
        {
            "You merge the pair of highest entropy. Those are the decisions to keep apart.": (
                _merged_with(lambda totals: int(_pair_sums(totals).argmax()))
            ),
            "You merge the lowest single piece with the next. Choose the pair of lowest sum.": (
                _merged_with(lambda totals: int(tensor(totals[:-1]).argmin()))
            ),
        },
    ),
    "mean_probability": Exercise(
        lambda logprobs, mask: reference_score(logprobs, mask).to(logprobs.dtype),
        [
            (tensor([[0.9, 0.1, 0.7]]).log(), tensor([[True, True, False]])),
            (-noise(3, 5).abs(), ragged_mask(5, 1, 3)),
        ],
        {
            "That is the geometric mean, which one unlikely token can ruin. Exponentiate first.": (
                lambda logprobs, mask: ((logprobs * mask).sum(1) / mask.sum(1)).exp()
            ),
            "That is the product. The exercise asks for the mean.": (
                lambda logprobs, mask: reference_score(logprobs, mask, "product")
            ),
            "You masked before exponentiating, so the padding counts as certain.": (
                lambda logprobs, mask: (logprobs * mask).exp().sum(1) / mask.sum(1)
            ),
        },
    ),
    "shares": Exercise(
        _shares,
        [
            (tensor([0.3, -0.3, 0.2, -0.4]), -0.5, _LENGTHS),
            (tensor([0.3, -0.3, 0.2, 0.6]), 1.5, _LENGTHS),
            (tensor([0.5, -0.5, 0.4, -0.39]), 1.5, _LENGTHS),
            (tensor([0.3, -0.3, 0.2]), -0.5, tensor([5, 1, 2])),
            (tensor([0.54, -0.46]), 1.5, tensor([1, 3])),
            (tensor([0.56, -0.44]), 1.5, tensor([1, 3])),
        ],
        {
            "The guard is missing. When the changes all but cancel, these shares are huge.": (
                lambda changes, a, lengths: changes / changes.sum()
            ),
            "You divided by the absolute changes. In a failed reply that reverses every sign.": (
                lambda changes, a, lengths: changes / changes.abs().sum()
            ),
            "Your guard catches every negative sum. Compare its absolute value with the limit.": (
                lambda changes, a, lengths: (
                    _shares(changes, a, lengths) if changes.sum() > 0 else lengths / lengths.sum()
                )
            ),
            "The guard must also act when the sum and the advantage have opposite signs.": (
                lambda changes, a, lengths: _shares(changes, 0.0, lengths)
            ),
        },
    ),
    "token_credit": Exercise(
        _credit,
        [
            (tensor([0.375, -0.375, 0.25, 0.75]), 1.5, _LENGTHS),
            (noise(5), -0.5, tensor([3, 1, 7, 2, 2])),
        ],
        {
            "Every token has its segment's whole share, so a long segment gets it many times.": (
                lambda shares, a, lengths: a * shares
            ),
            "GRPO's loss will divide by the reply's length again. Multiply by that length.": (
                lambda shares, a, lengths: a * shares / lengths
            ),
        },
    ),
}
