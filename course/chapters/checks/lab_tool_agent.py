"""11b · Lab: an agent with a tool: the exercises' answers, and the mistakes that get a hint."""

import torch.nn.functional as F
from torch import Tensor, tensor

from course.chapters.exercise import Exercise, noise


def _starts(is_own: Tensor) -> Tensor:
    return is_own & ~F.pad(is_own, (1, 0))[:-1]


def _turn_numbers(is_own: Tensor) -> Tensor:
    return _starts(is_own).cumsum(dim=0) - 1


def _marks(text: str) -> Tensor:
    return tensor([mark == "1" for mark in text])


EXERCISES = {
    "turn_numbers": Exercise(
        _turn_numbers,
        [(_marks("110011"),), (_marks("1000111010"),), (_marks("1"),)],
        {
            "The first turn is number 0.": lambda is_own: _turn_numbers(is_own) + 1,
            "You counted the model's tokens. Count only those that begin a turn.": (
                lambda is_own: is_own.cumsum(dim=0) - 1
            ),
            "You counted every change of speaker. A turn begins only where the model takes over.": (
                lambda is_own: F.pad(is_own.diff(), (1, 0)).cumsum(dim=0)
            ),
        },
    ),
    "advantages_for_trl": Exercise(
        lambda by_turn, is_own: by_turn[_turn_numbers(is_own)] * is_own,
        [(tensor([0.5, -1.0]), _marks("110011")), (noise(3), _marks("1000111010"))],
        {
            "The tool's tokens got credit. The model did not choose them.": (
                lambda by_turn, is_own: by_turn[_turn_numbers(is_own)]
            ),
            "Every token of a turn gets the turn's credit, and not only its first.": (
                lambda by_turn, is_own: by_turn[_turn_numbers(is_own)] * _starts(is_own)
            ),
        },
    ),
}
