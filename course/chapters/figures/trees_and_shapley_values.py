"""19 · Trees and Shapley values: its own figures and widgets."""

from collections.abc import Callable

from course.views.explorer import Explorer, stops, switch
from course.views.strips import Credits, credit_strip


def share_the_outcome(credits_at: Callable[[float, int, list[bool]], Credits]) -> Explorer:
    """`credits_at(skill, orders, right)` gives rows of credit for three forks and a distractor."""

    def draw(skill: float, orders: int, first: bool, second: bool, third: bool) -> str:
        right = [first, second, third]
        words = ["fork, right" if is_right else "fork, wrong" for is_right in right]
        return credit_strip([*words, "distractor"], credits_at(skill, orders, right), 0.5, True)

    return Explorer(
        draw,
        "The advantage and the Shapley value share out the same total, in different ways.",
        skill=stops("Skill", (0.3, 0.5, 0.7, 0.9), 2),
        orders=stops("Orders sampled", (2, 4, 16, 64, 256), 1),
        first=switch("Fork 1 right", False),
        second=switch("Fork 2 right", True),
        third=switch("Fork 3 right", False),
    )
