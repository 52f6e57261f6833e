"""Arithmetic chains: apply operations to a digit, keeping only the last digit each time.

prompt   think: a) +3 b) *7 from x=4
completion    so a) +3 x=7
         hmm b) *7 x=9
         <answer> x=9 </answer>
"""

import random
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, cycle
from typing import ClassVar

from course.errors import CourseError, one_of, require_flag, require_number, require_whole
from course.tasks.text import Outcome, Reference, SingleTurnTask, Split

# Each permutes the ten digits, so sound working never repairs an earlier mistake.
OPERATIONS = {
    "+3": [(x + 3) % 10 for x in range(10)],
    "-4": [(x - 4) % 10 for x in range(10)],
    "*3": [(x * 3) % 10 for x in range(10)],
    "*7": [(x * 7) % 10 for x in range(10)],
}
LABELS = tuple(f"{letter})" for letter in "abcdefghijklmnop")
RESULTS = tuple(f"x={digit}" for digit in range(10))
FILLER_WORDS = ("so", "now", "then", "next", "hmm", "well", "okay", "right")
# The prompt's first word asks for 0, 1 or 2 filler words before each step.
STYLES = ("solve:", "think:", "ramble:")
# Replaces "from" in a prompt that does not ask for the answer tags.
CASUAL_FROM = "given"
HELD_OUT_ONE_IN = 5

_TAGGED_ANSWER = re.compile(r"<answer>\s*(?:x\s*=\s*)?([0-9])\s*</answer>\s*\Z")


@dataclass(frozen=True)
class Chain:
    """One problem: a starting digit and the operations to apply."""

    start: int
    operations: tuple[str, ...]
    known: ClassVar[Mapping[str, list[int]]] = OPERATIONS

    def __post_init__(self) -> None:
        require_whole("The starting digit", self.start, 0, 9)
        require_whole("The number of operations", len(self.operations), 1, len(LABELS))
        if unknown := set(self.operations) - set(self.known):
            raise CourseError(f"Unknown operations {sorted(unknown)}. Use {list(self.known)}.")

    @property
    def results(self) -> list[int]:
        """The right result after each operation."""
        return self.results_from(0, self.known[self.operations[0]][self.start])

    def results_from(self, step: int, result: int) -> list[int]:
        """The results from `step` on, if that step claims `result` and the rest are sound."""
        later = self.operations[step + 1 :]
        return list(accumulate(later, lambda x, op: self.known[op][x], initial=result))

    @property
    def answer(self) -> int:
        return self.results[-1]

    @property
    def split(self) -> Split:
        # A checksum, because hash() of a string differs between processes.
        checksum = zlib.crc32(f"{self.start}{''.join(self.operations)}".encode())
        return "held_out" if checksum % HELD_OUT_ONE_IN == 0 else "train"


def read_answer(completion: str) -> int | None:
    """The digit between the completion's only pair of answer tags, which must come last."""
    if completion.count("<answer>") != 1 or completion.count("</answer>") != 1:
        return None
    match = _TAGGED_ANSWER.search(completion)
    return int(match[1]) if match else None


@dataclass(frozen=True)
class ArithmeticChains(SingleTurnTask[Chain]):
    """Reward 1 for the right answer, plus `format_reward` for any readable one.

    Only the answer is graded, so wrong working can win by luck.
    """

    length: int = 12
    filler: int = 1  # Words before each step that have no bearing on the answer.
    format_reward: float = 0.0
    ask_for_tags: bool = True  # If not asked, the tiny model often leaves them out.

    instructions = (
        "Apply each operation to x in turn, keeping x modulo 10. "
        "Write one line for each step, then the final x between <answer> and </answer>."
    )

    def __post_init__(self) -> None:
        require_whole("length", self.length, 1, len(LABELS))
        require_whole("filler", self.filler, 0, len(STYLES) - 1)
        require_number("format_reward", self.format_reward, 0)
        require_flag("ask_for_tags", self.ask_for_tags)

    @property
    def examples(self) -> Sequence[tuple[str, str]]:  # type: ignore[override]
        return [(self.prompt(chain), self.solution(chain)) for chain in self.problems(2, seed=0)]

    def problems(self, count: int, seed: int, split: Split = "train") -> list[Chain]:
        wanted = one_of("split", split, ("train", "held_out"))
        rng = random.Random(seed)
        chains: list[Chain] = []
        while len(chains) < count:
            chain = Chain(rng.randrange(10), tuple(rng.choices(list(OPERATIONS), k=self.length)))
            if chain.split == wanted:
                chains.append(chain)
        return chains

    def prompt(self, problem: Chain) -> str:
        steps = " ".join(f"{LABELS[i]} {op}" for i, op in enumerate(problem.operations))
        link = "from" if self.ask_for_tags else CASUAL_FROM
        return f"{STYLES[self.filler]} {steps} {link} {RESULTS[problem.start]}\n"

    def solution(self, problem: Chain) -> str:
        return self.write(problem, problem.results)

    def references(self, problem: Chain) -> list[Reference]:
        return [self.as_reference(self.solution(problem))]

    @staticmethod
    def as_reference(completion: str) -> Reference:
        reasoning, cue, answer = completion.removesuffix(" </answer>").partition("<answer>")
        return Reference(reasoning, cue, answer)

    def write(
        self, problem: Chain, results: Sequence[int], words: Sequence[str] = FILLER_WORDS
    ) -> str:
        """A well-formed completion that claims these results, with filler `words`."""
        if len(results) != len(problem.operations):
            raise CourseError(
                f"Give one result for each of the {len(problem.operations)} operations, "
                f"not {len(results)}."
            )
        filler = cycle(words)
        lines = [
            " ".join([*(next(filler) for _ in range(self.filler)), label, op, RESULTS[result]])
            for label, op, result in zip(LABELS, problem.operations, results, strict=False)
        ]
        return "\n".join([*lines, f"<answer> {RESULTS[results[-1]]} </answer>"])

    def rewrite(self, problem: Chain, completion: str, step: int, result: int) -> str:
        """The reply with one step's result changed, and sound working after it."""
        require_whole("step", step, 0, len(problem.operations) - 1)
        require_whole("result", result, 0, 9)
        earlier = [int(digit) for digit in re.findall(r"x=([0-9])", completion)[:step]]
        words = [word for word in completion.split() if word in FILLER_WORDS] or FILLER_WORDS
        return self.write(problem, earlier + problem.results_from(step, result), words)

    def grade(self, problem: Chain, completion: str) -> Outcome:
        answer = read_answer(completion)
        right, readable = answer == problem.answer, answer is not None
        return Outcome(
            reward=right + self.format_reward * readable,
            success=right,
            parts={"accuracy": float(right), "format": float(readable)},
        )
