"""The exercises' answers, and the mistakes that get a hint."""

import torch
from torch import Tensor, tensor

from course.chapters.exercise import Exercise, noise, ragged_mask
from course.chapters.shared_cases import MASKED
from course.chapters.sp3o.whole import WHOLE
from course.credit.token_level.ppo import critic_weights
from course.credit.token_level.sp3o import anchor_mask
from course.experiments.value_grades import centred, jump_slope


def _two_parts(values: Tensor, reward: float) -> Tensor:
    return torch.stack([(values.mean() - reward) ** 2, values.var(correction=0)])


def _anchors(length: int, ratios: Tensor) -> Tensor:
    return anchor_mask(torch.ones(1, length).bool(), ratios.tolist())[0].nonzero()[:, 0]


def _ratios(*shares: float) -> Tensor:
    return tensor(shares, dtype=torch.float64)


EXERCISES = {
    "jump_slope": Exercise(
        jump_slope,
        [
            (tensor([[0.5, 0.6, 0.4]]), tensor([[0.5, 1.0, 0.0]]), ragged_mask(3)),
            (noise(3, 5), noise(3, 5, seed=1), MASKED),
        ],
        {
            "You counted the jump from a row's last value into the padding. "
            "A jump is real where `mask[:, 1:]` is true.": (
                lambda v, true, mask: (
                    (v.diff() * true.diff())[mask[:, :-1]].sum()
                    / true.diff()[mask[:, :-1]].square().sum()
                )
            ),
            "The two are swapped. Divide by the squares of the true jumps.": (
                lambda v, true, mask: jump_slope(true, v, mask)
            ),
            "You compared each value with its row's mean. Compare it with its neighbour.": (
                lambda v, true, mask: (
                    (centred(v, mask) * centred(true, mask)).sum()
                    / centred(true, mask).square().sum()
                )
            ),
        },
    ),
    "loss_parts": Exercise(
        _two_parts,
        [(tensor([0.2, 0.6]), 1.0), (noise(7), 0.0)],
        {
            "Your variance divides by T - 1, so the parts no longer add up to the loss. "
            "Pass `correction=0`.": lambda v, r: torch.stack([(v.mean() - r) ** 2, v.var()]),
            "Your first part is the whole loss. Take the mean of the values before you square.": (
                lambda v, r: torch.stack([((v - r) ** 2).mean(), v.var(correction=0)])
            ),
        },
    ),
    "anchor_positions": Exercise(
        _anchors,
        [(n, _ratios(0.3, 0.6, 0.9)) for n in (16, 64, 7, 4, 1)],
        {
            "You rounded down. The authors round to the nearest position.": (
                lambda n, shares: ((n - 1) * shares).floor().clamp(max=max(n - 2, 0)).unique()
            ),
            "You rounded halves up. `round` sends them to the even neighbour, so 4.5 gives 4.": (
                lambda n, shares: ((n - 1) * shares + 0.5).floor().clamp(max=max(n - 2, 0)).unique()
            ),
            "Positions run from 0 to T - 1, so multiply by T - 1.": (
                lambda n, shares: (n * shares).round().clamp(max=max(n - 2, 0)).unique()
            ),
            "In a short reply an anchor lands on the last token. Lower it to T - 2, or to 0.": (
                lambda n, shares: ((n - 1) * shares).round().unique()
            ),
            "Two ratios can give the same position. Keep it once.": (
                lambda n, shares: ((n - 1) * shares).round().clamp(max=max(n - 2, 0))
            ),
        },
    ),
    "anchor_loss": Exercise(
        lambda errors, anchors: (errors * critic_weights(anchors, pooled=False)).sum(),
        [
            (tensor([[1.0, 9.0, 3.0], [9.0, 8.0, 9.0]]), tensor([[1, 0, 1], [0, 1, 0]]).bool()),
            (noise(3, 5).square().requires_grad_(), ragged_mask(5, 0, 2)),
        ],
        {
            "You divided by the reply's length. Divide by its number of anchors.": (
                lambda e, anchors: (e * anchors).mean()
            ),
            "That pools all the anchors, as the paper's equation does. Its code averages each "
            "reply first.": lambda e, anchors: e[anchors].mean(),
            "A reply with no anchors gives 0 / 0. Divide by at least 1.": (
                lambda e, anchors: ((e * anchors).sum(1) / anchors.sum(1)).mean()
            ),
        },
    ),
    "YourSP3O": WHOLE,
}
