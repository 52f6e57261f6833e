"""The problems: a digit, and operations that each keep only the last digit of their result."""

import zlib
from dataclasses import dataclass
from itertools import accumulate

from course.errors import CourseError, require_whole
from course.tasks.arithmetic import HELD_OUT_ONE_IN, LABELS
from course.tasks.text import Split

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


@dataclass(frozen=True)
class Puzzle:
    start: int
    operations: tuple[str, ...]

    def __post_init__(self) -> None:
        require_whole("The starting digit", self.start, 0, 9)
        require_whole("The number of operations", len(self.operations), 1, len(LABELS))
        if unknown := set(self.operations) - set(OPERATIONS):
            raise CourseError(f"Unknown operations {sorted(unknown)}. Use {list(OPERATIONS)}.")

    @property
    def digits(self) -> list[int]:
        """The start, and then the right result of each operation."""
        return list(
            accumulate(self.operations, lambda x, op: OPERATIONS[op][x], initial=self.start)
        )

    @property
    def answer(self) -> int:
        return self.digits[-1]

    @property
    def split(self) -> Split:
        checksum = zlib.crc32(f"{self.start}{''.join(self.operations)}".encode())
        return "held_out" if checksum % HELD_OUT_ONE_IN == 0 else "train"


def readings(operation: str) -> tuple[str, ...]:
    """What may be written for it, the right one first."""
    others = (other for other in LOOK_ALIKES if other != operation and operation in LOOK_ALIKES)
    return (operation, *others)
