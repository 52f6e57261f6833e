"""The words of a completion, and its three kinds of line."""

from collections.abc import Sequence

from course.tasks.arithmetic import LABELS, RESULTS
from course.tasks.reasoning.puzzles import OPERATIONS

OPENERS = ("now", "then", "next")
INPUTS = tuple(f"{digit}:" for digit in range(10))
# A check spells its operation out, so it cannot mistake one for another.
IN_WORDS = {op: {"+": "plus-", "-": "minus-", "*": "times-"}[op[0]] + op[1:] for op in OPERATIONS}
CUE = "so <answer>"
WORDS = (
    *("\n", "solve:", "from", *OPENERS, "do", "and", "on", "wait,", "check"),
    *(*CUE.split(), "</answer>", *LABELS, *OPERATIONS, *IN_WORDS.values(), *INPUTS, *RESULTS),
)


def working(step: int, written: Sequence[str], x: int, result: int, opener: str = "now") -> str:
    """A step with one operation, or a leap with two."""
    named = " and ".join(f"{LABELS[step + i]} {op}" for i, op in enumerate(written))
    return f"{opener} do {named} on {INPUTS[x]} {RESULTS[result]}\n"


def checking(step: int, operation: str, x: int, result: int) -> str:
    return f"wait, check {LABELS[step]} {IN_WORDS[operation]} on {INPUTS[x]} {RESULTS[result]}\n"


def answering(x: int) -> str:
    return f"{CUE} {RESULTS[x]} </answer>"
