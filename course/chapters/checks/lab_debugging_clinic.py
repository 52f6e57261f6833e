"""05c · Lab: a debugging clinic: its checks, and the mistakes that get a hint."""

from typing import Any

from torch import tensor

from course.chapters.assembly import FromSource, Results
from course.chapters.exercise import Fault, noise
from course.chapters.sources import solved

_LOOK_AGAIN = {
    "A": "Look again at run A. Where do its completions end?",
    "B": "Look again at run B. It has a gradient. How far does each step go?",
    "C": "Look again at run C. Compare a rewarded completion with its question.",
    "D": "Look again at run D. In a group, which reward decides the order?",
    "E": "Look again at run E. How soon does it go wrong, and at what settings?",
    "F": "Look again at run F. What is already wrong at the very first step?",
}


def _diagnosing(diagnoses: Any) -> Results:
    """A wrong answer gets a hint, and never the right one."""
    given = diagnoses()
    for letter, cause in solved("lab_debugging_clinic").diagnoses().items():
        if given.get(letter) != cause:
            raise Fault(_LOOK_AGAIN[letter])
    return {}


_BEFORE = tensor([[False, False], [True, False], [False, False]])
_AFTER = tensor([[True, False], [True, True], [False, False]])

EXERCISES = {
    "diagnoses": FromSource(
        _diagnosing, {hint: (f'"{letter}":', '"":') for letter, hint in _LOOK_AGAIN.items()}
    ),
    "pass_at_k": FromSource(
        [(tensor([[True, False, False, False]]), 2), (noise(7, 5) > 0.5, 3), (noise(3, 6) > 1, 6)],
        {
            "You drew with replacement, so one sample could be picked twice.": (
                "math.comb(count, k) / all_ways",
                "(count / successes.shape[1]) ** k",
            ),
            "That is the probability that all k fail. Take it from 1.": ("[1 - math", "[math"),
        },
    ),
    "paired_interval": FromSource(
        [(_BEFORE, _AFTER), (noise(9, 4) > 0.3, noise(9, 4) + noise(9, 1, seed=1) > 0)],
        {
            "You treat every sample as independent. Average each problem's samples first.": (
                ".mean(dim=1)",
                ".flatten()",
            ),
            "That is the spread of the gains. Divide by the root of the number of problems.": (
                " / len(gains) ** 0.5",
                "",
            ),
        },
    ),
}
