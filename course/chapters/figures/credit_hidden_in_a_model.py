"""18 · Credit hidden in a model: its own figures and widgets."""

from collections.abc import Callable, Sequence
from functools import cache

from course.views.explorer import Explorer, slider, stops
from course.views.strips import Credits, credit_strip


def trust_the_judge(
    lines: Sequence[Sequence[str]], credits_at: Callable[[float, int], Credits]
) -> Explorer:
    """`credits_at(error, votes)` gives rows of credit, each (completions, lines)."""
    remembered = cache(credits_at)

    def draw(error: float, votes: int, completion: int) -> str:
        rows = {name: credit[completion - 1] for name, credit in remembered(error, votes).items()}
        heading = f"<div>The judge is wrong {error:.0%} of the time.</div>"
        return heading + credit_strip(lines[completion - 1], rows, heading="line")

    return Explorer(
        draw,
        "One judge, and three ways to use its verdicts. The judge is simulated.",
        error=stops("Judge's error", (0.0, 0.1, 0.2, 0.3, 0.4, 0.5)),
        votes=stops("CAPO's votes", (1, 3, 9)),
        completion=slider("Completion", len(lines), 1, len(lines)),
    )
