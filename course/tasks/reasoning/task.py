"""The task `reasoning`: its knobs, its prompts and its reward."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from course.errors import one_of, require_number, require_whole
from course.tasks.arithmetic import LABELS, RESULTS, read_answer
from course.tasks.reasoning.lines import CUE, answering, checking, working
from course.tasks.reasoning.puzzles import LOOK_ALIKES, OPERATIONS, Puzzle
from course.tasks.text import Outcome, Reference, SingleTurnTask, Split

_CLEAR = [operation for operation in OPERATIONS if operation not in LOOK_ALIKES]


@dataclass(frozen=True)
class Reasoning(SingleTurnTask[Puzzle]):
    """Reward 1 for the right answer. The working is not graded, so a wrong one can be lucky.

    length       the most operations in a problem
    shortest     the fewest; by default a third of `length`
    look_alikes  how many of them can be misread. Each makes success rarer
    luck         the share of completions whose reward is a coin toss
    """

    length: int = 12
    shortest: int | None = None
    look_alikes: int = 1
    luck: float = 0.0

    instructions = (
        "Apply each operation to x in turn, keeping x modulo 10. "
        "Show your working, then the final x between <answer> and </answer>."
    )

    def __post_init__(self) -> None:
        require_whole("length", self.length, 1, len(LABELS))
        require_whole("shortest", self.fewest, 1, self.length)
        require_whole("look_alikes", self.look_alikes, 0, self.fewest)
        require_number("luck", self.luck, 0, 1)

    @property
    def fewest(self) -> int:
        return -(-self.length // 3) if self.shortest is None else self.shortest

    @property
    def examples(self) -> Sequence[tuple[str, str]]:  # type: ignore[override]
        return [(self.prompt(p), self.solution(p)) for p in self.problems(2, seed=0)]

    @property
    def longest_completion(self) -> str:  # type: ignore[override]
        """It checks every step."""
        both = (working(i, ["-4"], 4, 0) + checking(i, "-4", 4, 0) for i in range(self.length))
        return "".join(both) + answering(0)

    def problems(self, count: int, seed: int, split: Split = "train") -> list[Puzzle]:
        wanted, rng = one_of("split", split, ("train", "held_out")), random.Random(seed)
        puzzles: list[Puzzle] = []
        while len(puzzles) < count:
            clear = rng.randint(self.fewest, self.length) - self.look_alikes
            operations = rng.choices(_CLEAR, k=clear) + rng.choices(LOOK_ALIKES, k=self.look_alikes)
            rng.shuffle(operations)
            if (puzzle := Puzzle(rng.randrange(10), tuple(operations))).split == wanted:
                puzzles.append(puzzle)
        return puzzles

    def prompt(self, problem: Puzzle) -> str:
        steps = " ".join(f"{LABELS[i]} {op}" for i, op in enumerate(problem.operations))
        return f"solve: {steps} from {RESULTS[problem.start]}\n"

    def solution(self, problem: Puzzle) -> str:
        x = [problem.start, *problem.results]
        lines = (working(i, [op], x[i], x[i + 1]) for i, op in enumerate(problem.operations))
        return "".join(lines) + answering(problem.answer)

    def references(self, problem: Puzzle) -> list[Reference]:
        return [Reference(*self.solution(problem).removesuffix(" </answer>").partition(CUE))]

    def expected_reward(self, is_right: bool) -> float:
        return (1 - self.luck) * is_right + self.luck / 2

    def grade(self, problem: Puzzle, completion: str) -> Outcome:
        answer, words = read_answer(completion), completion.split()
        right = answer == problem.answer
        habits = {"checks": words.count("check"), "leaps": words.count("and")}
        return Outcome(float(right), right, parts={"format": answer is not None, **habits})

    def grade_with_luck(self, problem: Puzzle, completion: str, rng: random.Random) -> Outcome:
        outcome = self.grade(problem, completion)
        return replace(outcome, reward=float(rng.random() < self.expected_reward(outcome.success)))
