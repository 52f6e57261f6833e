"""The exercises' answers, and the mistakes that get a hint."""

import torch
from torch import Tensor, tensor

from course.chapters.exercise import Exercise, noise
from course.chapters.shared_cases import GLOVES, differences, players
from course.credit.segment_level.spo import cut_by_doubt
from course.credit.segment_level.tempo import prefix_values
from course.credit.shapley import all_coalitions, shapley_of_table


def _prefix_values(tokens: Tensor, rewards: Tensor) -> Tensor:
    return prefix_values(tokens, rewards, torch.zeros(len(tokens)).long())


def _last_token_only(tokens: Tensor, rewards: Tensor) -> Tensor:
    columns = [_prefix_values(column[:, None], rewards)[:, 1] for column in tokens.T]
    return torch.stack([rewards.mean().expand(len(tokens)), *columns], dim=1)


def _gains_in_order(worths: Tensor, order: Tensor) -> Tensor:
    coalitions = torch.cat([order[:1] * 0, (2**order).cumsum(dim=0)])
    return worths[coalitions].diff()[order.argsort()]


def _equally_weighted(worths: Tensor) -> Tensor:
    members = all_coalitions(len(worths).bit_length() - 1).float()
    return worths @ (2 * members - 1) / (len(worths) / 2)


_UNSURE = tensor([[0, 1, 1, 0, 1, 1, 1]]).bool()


EXERCISES = {
    "cut_by_doubt": Exercise(
        cut_by_doubt,
        [(_UNSURE, 2), (noise(3, 11) > 0, 3)],
        {
            "Your first segment is one unsure token short. Count them from 0.": (
                lambda unsure, interval: unsure.cumsum(dim=1) // interval
            ),
            "Before the first unsure token you have segment −1. Clamp it to 0.": (
                lambda unsure, interval: (unsure.cumsum(dim=1) - 1) // interval
            ),
            "You counted every token. Count only the unsure ones.": (
                lambda unsure, interval: cut_by_doubt(torch.ones_like(unsure), interval)
            ),
        },
    ),
    "prefix_values": Exercise(
        _prefix_values,
        [
            (tensor([[1, 2], [1, 3], [2, 2]]), tensor([1.0, 0.0, 0.5])),
            ((noise(7, 4) > 0).long(), noise(7, seed=1)),
        ],
        {
            "You matched replies on one token. They must agree on the whole prefix.": (
                _last_token_only
            ),
            "The empty prefix is missing. Column 0 is the group's mean.": (
                lambda tokens, rewards: _prefix_values(tokens, rewards)[:, 1:]
            ),
        },
    ),
    "gains_in_order": Exercise(
        _gains_in_order,
        [(GLOVES, tensor([1, 2, 0])), (noise(16), tensor([2, 0, 3, 1]))],
        {
            "Your gains are listed in order of joining. List them by player.": (
                lambda worths, order: _gains_in_order(worths, order)[order]
            ),
            "Each of your players joins the empty coalition. It should find the earlier ones "
            "there.": lambda worths, order: worths[2 ** order.sort().values] - worths[0],
        },
    ),
    "shapley_values": Exercise(
        shapley_of_table,
        [(GLOVES,), (noise(16),)],
        {
            "You averaged over coalitions. Average over orders, in which the smallest and largest "
            "coalitions turn up more often.": _equally_weighted,
            "That is only what each player adds by joining last.": differences,
            "That is only one order.": lambda worths: _gains_in_order(worths, players(worths)),
        },
    ),
}
