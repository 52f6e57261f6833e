"""The problems: a digit, and operations that each keep only the last digit of their result."""

from course.tasks.arithmetic import Chain

# Each permutes the ten digits, so sound working never repairs an earlier mistake.
OPERATIONS = {
    "+1": [(x + 1) % 10 for x in range(10)],
    "-4": [(x - 4) % 10 for x in range(10)],
    "*7": [(x * 7) % 10 for x in range(10)],
    "*9": [(x * 9) % 10 for x in range(10)],
    "+3": [(x + 3) % 10 for x in range(10)],
    "*3": [(x * 3) % 10 for x in range(10)],
}
# The tiny reasoner writes either of these for the other, half of the time, however it is trained.
LOOK_ALIKES = ("+3", "*3")


class Puzzle(Chain):
    known = OPERATIONS


def readings(operation: str) -> tuple[str, ...]:
    """What may be written for it, the right one first."""
    others = (other for other in LOOK_ALIKES if other != operation and operation in LOOK_ALIKES)
    return (operation, *others)
