"""Tasks that draw their problems at random, with no problem in both splits."""

import random
import zlib
from abc import abstractmethod
from collections.abc import Callable

from course.errors import CourseError, one_of
from course.tasks.text import Problem, SingleTurnTask, Split

HELD_OUT_ONE_IN = 5
MAX_MISSES = 1000  # In a row, before we conclude that a split is empty.


def checksum(identity: object) -> int:
    """Unlike hash(), this is the same in every process."""
    return zlib.crc32(str(identity).encode())


def drawn(
    draw: Callable[[random.Random], tuple[Problem, object]], count: int, seed: int, split: Split
) -> list[Problem]:
    """`draw` gives a problem, and the part of it that decides its split."""
    held_out = one_of("split", split, ("train", "held_out")) == "held_out"
    rng, found, misses = random.Random(seed), list[Problem](), 0
    while len(found) < count:
        problem, identity = draw(rng)
        misses += 1
        if (checksum(identity) % HELD_OUT_ONE_IN == 0) == held_out:
            found.append(problem)
            misses = 0
        if misses == MAX_MISSES:
            raise CourseError(
                f"The task has too few different problems: none of {misses} draws fell into the "
                f"split '{split}'. Give it more, or write its own `problems`."
            )
    return found


class GeneratedTask(SingleTurnTask[Problem]):
    """Define `draw`, `prompt` and `grade`. One problem in five is held out, by its prompt."""

    @abstractmethod
    def draw(self, rng: random.Random) -> Problem:
        """A problem, of any type. Take all randomness from `rng`."""

    def problems(self, count: int, seed: int, split: Split = "train") -> list[Problem]:
        def with_its_prompt(rng: random.Random) -> tuple[Problem, object]:
            problem = self.draw(rng)
            return problem, self.prompt(problem)

        return drawn(with_its_prompt, count, seed, split)
