"""21 · Teams: its own figures and widgets."""

from collections.abc import Callable

from course.tasks.team import MESSAGES, ROLES
from course.views.explorer import Explorer, choice
from course.views.strips import Credits, credit_strip


def direct_the_team(credits_at: Callable[[list[int]], Credits]) -> Explorer:
    """`credits_at(messages)` gives rows of credit for the roles, on problem 0."""
    options = [(name, i) for i, name in enumerate(MESSAGES)]

    def draw(planner: int, solver: int, rider: int) -> str:
        said = [planner, solver, rider]
        words = [f"{role}: {MESSAGES[i]}" for role, i in zip(ROLES, said, strict=True)]
        return credit_strip(words, credits_at(said), 0.5, heading="message")

    return Explorer(
        draw,
        "Every rule but the shared reward gives the free rider nothing. "
        "The right messages are A from the planner and B from the solver. All values are exact.",
        planner=choice("Planner", options, 1),
        solver=choice("Solver", options, 3),
        rider=choice("Free rider", options, 1),
    )
