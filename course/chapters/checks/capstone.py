"""15 · Capstone: the exercises' answers, and the mistakes that get a hint."""

from functools import partial

from torch import Tensor, tensor

from course.chapters.exercise import Exercise, noise
from course.training.assessment import pass_at_k


def _with_replacement(successes: Tensor, k: int) -> Tensor:
    return 1 - (1 - successes.float().mean(dim=1)) ** k


def _completions_that_fit(gigabytes: float, tokens: int, vocabulary: int, size: int = 12) -> int:
    return int(gigabytes * 1e9 // (size * tokens * vocabulary))


def _not_rounded(gigabytes: float, tokens: int, vocabulary: int) -> float:
    return gigabytes * 1e9 / (12 * tokens * vocabulary)


def _beyond_noise(values: Tensor, errors: Tensor) -> Tensor:
    return values.diff().abs() > 2 * errors[1:].hypot(errors[:-1])


def _error_of_gain(before: Tensor, after: Tensor) -> Tensor:
    return (after.float() - before.float()).mean(dim=1).std() / len(before) ** 0.5


def _unpaired(before: Tensor, after: Tensor) -> Tensor:
    variances = (side.float().mean(dim=1).var() for side in (before, after))
    return (sum(variances, tensor(0.0)) / len(before)).sqrt()


_BEFORE = tensor([[False, False], [True, False], [False, False]])
_AFTER = tensor([[True, False], [True, True], [False, False]])

EXERCISES = {
    "chance_in_k": Exercise(
        pass_at_k,
        [(tensor([[True, False, False, False]]), 2), (noise(7, 5) > 0.5, 3), (noise(3, 6) > 1, 6)],
        {
            "You drew with replacement, so one sample could be picked twice. On average that "
            "gives too low an answer.": _with_replacement,
            "You looked only at the first k samples. That is right on average, but it wastes the "
            "others. Count every way to pick k.": lambda successes, k: successes[:, :k].any(dim=1),
            "That is the chance that all k fail. Take it from 1.": (
                lambda successes, k: 1 - pass_at_k(successes, k)
            ),
        },
    ),
    "replies_that_fit": Exercise(
        _completions_that_fit,
        [(1.0, 100, 100_000), (6.0, 256, 151_936), (2.0, 40, 49_152)],
        {
            "You counted one copy of the logits. Scoring with a gradient holds three.": (
                partial(_completions_that_fit, size=4)
            ),
            "You counted numbers, not bytes. Each takes four.": (
                partial(_completions_that_fit, size=3)
            ),
            "Part of a completion is no use. Round down.": _not_rounded,
        },
    ),
    "beyond_noise": Exercise(
        _beyond_noise,
        [
            (tensor([0.5, 0.75, 0.4, 0.0]), tensor([0.1, 0.1, 0.1, 0.0])),
            (0.2 * noise(40), 0.1 * noise(40, seed=1).abs()),
        ],
        {
            "You added the two standard errors. It is their squares that add.": (
                lambda values, errors: values.diff().abs() > 2 * (errors[1:] + errors[:-1])
            ),
            "You allowed for the noise in only one of the two values.": (
                lambda values, errors: values.diff().abs() > 2 * errors[1:]
            ),
            "You found only the rises. A fall is blame, and counts too.": (
                lambda values, errors: _beyond_noise(values, errors) & (values.diff() > 0)
            ),
        },
    ),
    "error_of_gain": Exercise(
        _error_of_gain,
        [(_BEFORE, _AFTER), (noise(9, 4) > 0.3, noise(9, 4) + noise(9, 1, seed=1) > 0)],
        {
            "You treated the two sets of problems as unrelated. They are the same problems, so "
            "subtract first.": _unpaired,
            "You treated every episode as independent. Episodes on one problem share its "
            "difficulty, so average them first.": lambda before, after: _error_of_gain(
                before.reshape(-1, 1), after.reshape(-1, 1)
            ),
            "That is the spread of the gains. The error of their mean is smaller, by the root of "
            "the number of problems.": lambda before, after: (
                _error_of_gain(before, after) * len(before) ** 0.5
            ),
        },
    ),
}
