"""The exercises' answers, and the mistakes that get a hint."""

import math

from torch import Tensor, tensor

from course.chapters.exercise import Exercise, noise, ragged_mask
from course.rewards.harvest import sibling_pairs
from course.rewards.mcts import uct
from course.rewards.selection import all_steps_right, weighted_vote


def _unreadable_can_win(answers: Tensor, weights: Tensor) -> Tensor:
    return weighted_vote(answers + 1, weights) - 1


def _if_visited(visits: int, priority: float) -> float:
    return priority if visits else math.inf


EXERCISES = {
    "weighted_vote": Exercise(
        weighted_vote,
        [
            (tensor([[3, 7, 7]]), tensor([[0.5, 0.3, 0.3]])),
            (
                tensor([[-1, -1, 4, 2], [5, 5, 5, 8], [1, 6, 6, 0]]),
                tensor([[0.9, 0.8, 0.5, 0.1], [0.1, 0.1, 0.1, 0.9], [0.5, 0.4, 0.4, 0.6]]),
            ),
        ],
        {
            "You took the answer of the single best reply. Add up the weights of those that "
            "agree.": lambda answers, weights: answers.gather(1, weights.argmax(1, True))[:, 0],
            "You counted the votes, and left their weights out.": (
                lambda answers, weights: weighted_vote(answers, weights * 0 + 1)
            ),
            "Unreadable replies won a vote. An answer of −1 must abstain.": _unreadable_can_win,
        },
    ),
    "all_steps_right": Exercise(
        all_steps_right,
        [
            (tensor([[0.9, 0.5], [0.8, 0.0]]), ragged_mask(2, 1)),
            (noise(3, 5).sigmoid(), ragged_mask(5, 2, 4)),
        ],
        {
            "You multiplied the padding in too. Replace it with 1.": (
                lambda chances, real: chances.prod(dim=1)
            ),
            "You multiplied by the mask, which makes every short reply score 0. Padding needs a "
            "1.": lambda chances, real: (chances * real).prod(dim=1),
            "You took the mean, in which good steps hide a bad one. One bad step spoils a reply.": (
                lambda chances, real: (chances * real).sum(dim=1) / real.sum(dim=1)
            ),
        },
    ),
    "uct": Exercise(
        uct,
        [(2.0, 4, 10, 2.0), (-1.0, 3, 7, 0.5), (0.0, 0, 5, 2.0)],
        {
            "You used the total. Divide by the visits, or a child gains just by being visited.": (
                lambda total, visits, parent, c: uct(total * visits, visits, parent, c)
            ),
            "The logarithm is missing, so the bonus would never fade as the search goes on.": (
                lambda total, visits, parent, c: _if_visited(
                    visits, total / max(1, visits) + c * math.sqrt(parent / max(1, visits))
                )
            ),
            "A child that has never been visited should come first. Return `math.inf` for it.": (
                lambda total, visits, parent, c: uct(total, visits, parent, c) if visits else 0.0
            ),
        },
    ),
    "sibling_pairs": Exercise(
        sibling_pairs,
        [
            (tensor([0.5, -1.0]), tensor([True, False])),
            (
                tensor([0.2, -0.9, 0.8, -0.1, -0.5, -1.0, -0.3]),
                tensor([True, False, True, False, True, False, False]),
            ),
        ],
        {
            "You paired every winner with every loser. Keep two of each.": (
                lambda q, won: won[:, None] & ~won
            ),
            "You kept the two best losers. The clearest contrast is with the two worst.": (
                lambda q, won: sibling_pairs(q.where(won, -q), won)
            ),
            "Your rows and columns are swapped. The row is the chosen step.": (
                lambda q, won: sibling_pairs(q, won).T
            ),
        },
    ),
}
