"""The exercises' answers, and the mistakes that get a hint."""

from collections.abc import Callable

import torch.nn.functional as F
from torch import Tensor, tensor

from course.chapters.exercise import Exercise, noise, ragged_mask
from course.chapters.rredcot.whole import WHOLE
from course.credit.segment_level.potentials import likelihood_ratio, reference_score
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


def _shaped(rewards: Tensor, potentials: Tensor) -> Tensor:
    return rewards + F.pad(potentials[1:], (0, 1)) - potentials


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
    "route_probability": Exercise(
        lambda logprobs, mask: reference_score(logprobs, mask, "product").to(logprobs.dtype),
        [
            (tensor([[0.9, 0.5, 0.7]]).log(), tensor([[True, True, False]])),
            (-noise(3, 5).abs() / 4, ragged_mask(5, 1, 3)),
        ],
        {
            "That is the geometric mean. The route needs every token, so do not divide.": (
                lambda logprobs, mask: ((logprobs * mask).sum(1) / mask.sum(1)).exp()
            ),
            "That is the mean probability, which one wrong token hardly moves.": reference_score,
            "You counted the padding.": lambda logprobs, mask: logprobs.sum(1).exp(),
        },
    ),
    "likelihood_ratio": Exercise(
        likelihood_ratio,
        [
            (tensor([-3.0, -2.0]), tensor([-2.0, -2.5])),
            (noise(5) - 200, noise(5, seed=1) - 200),
        ],
        {
            "You exponentiated first, and on a long text that is 0 / 0. Subtract first.": (
                lambda own, usual: (own.exp() / usual.exp()).clamp(max=1)
            ),
            "The ratio stands in for a chance of success, so cap it at 1.": (
                lambda own, usual: (own - usual).exp()
            ),
            "The two are swapped. A mistake must make the ratio small.": (
                lambda own, usual: likelihood_ratio(usual, own)
            ),
        },
    ),
    "YourRREDCoT": WHOLE,
}
