"""A rater's verdicts, and the rule that turns them into pairs to train on."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from course.errors import CourseError, one_of

VERDICTS = ("first", "second", "tie")


class Comparison(NamedTuple):
    prompt: str
    first: str
    second: str
    verdict: str  # One of VERDICTS.


class Pair(NamedTuple):
    """The fields have the names of TRL's columns."""

    prompt: str
    chosen: str
    rejected: str


class Pairs(NamedTuple):
    pairs: list[Pair]
    identical: int  # Comparisons left out.
    tied: int
    contradicted: int  # Verdicts for which the opposite one was also given.


def training_pairs(comparisons: Iterable[Comparison]) -> Pairs:
    """Leave out identical completions, count a tie as a win for each, and keep contradictions.

    No model can tell identical completions apart. The other two say that the rewards are close.
    """
    wins, ties, identical = list[Pair](), list[Pair](), 0
    for prompt, first, second, verdict in comparisons:
        verdict = one_of("verdict", verdict, VERDICTS)
        ahead, behind = Pair(prompt, first, second), Pair(prompt, second, first)
        if first.strip() == second.strip():
            identical += 1
        elif verdict == "tie":
            ties += [ahead, behind]
        else:
            wins.append(ahead if verdict == "first" else behind)
    if not wins:
        raise CourseError(
            f"No comparison prefers one completion to another: {len(ties) // 2} are ties, and "
            f"{identical} set a completion against itself. Compare more completions, or more "
            "varied ones."
        )
    seen = Counter(wins)
    contradicted = sum(Pair(p.prompt, p.rejected, p.chosen) in seen for p in wins)
    return Pairs(wins + ties, identical, len(ties) // 2, contradicted)
