"""20 · Turn critics, hindsight and information: its own figures and widgets."""

from collections.abc import Callable

from course.tasks.search import FACTS, SECRETS
from course.views.explorer import Explorer, choice, switch
from course.views.strips import Credits, credit_strip


def run_a_search(credits_at: Callable[[list[int]], Credits]) -> Explorer:
    """`credits_at(actions)` gives rows of credit for three pages and an answer. The secret is 0."""
    pages = [(f"page {page}, a fact", page) for page in range(FACTS)] + [
        ("a blank page", SECRETS - 1)
    ]

    def draw(first: int, second: int, third: int, right: bool) -> str:
        read = [first, second, third]
        words = [f"read {page}" for page in read] + ["right answer" if right else "wrong answer"]
        return credit_strip(words, credits_at([*read, 0 if right else SECRETS - 1]), 0.5, True)

    return Explorer(
        draw,
        "A new fact raises the probability of the answer, and a repeated one does not. "
        "The true advantage also charges for a wasted turn.",
        first=choice("Turn 1", pages, 0),
        second=choice("Turn 2", pages, FACTS),
        third=choice("Turn 3", pages, 1),
        right=switch("Answers rightly", True),
    )
