"""The generators of Reasoning Gym (Stojanovski et al., 2025, arXiv 2505.24760), as a task."""

import random
from typing import Any

from course.errors import CourseError, one_of
from course.tasks.answers import CUE
from course.tasks.generated import GeneratedTask
from course.tasks.questions import QuestionTask
from course.tasks.text import CutOff, Outcome, Reference

Entry = dict[str, Any]
# Their scorers hand the model's answer to `eval`, directly or through sympy's parser.
RUN_THE_ANSWER = (
    "binary_matrix",
    "countdown",
    "intermediate_integration",
    "n_queens",
    "polynomial_multiplication",
    "puzzle24",
    "simple_integration",
    "spiral_matrix",
    "string_insertion",
)


class ReasoningGym(GeneratedTask[Entry]):
    """`name` is a generator's, and any other option goes to its configuration.

    Only a full score is paid. Reasoning Gym gives part of one to a list that holds the answer.
    """

    instructions = QuestionTask.instructions
    reply_tokens = 320

    def __init__(self, name: str = "chain_sum", **options: Any) -> None:
        try:
            from reasoning_gym.factory import DATASETS, create_dataset
        except ImportError as error:
            raise CourseError(
                'The task reasoning_gym needs an extra: pip install ".[reasoning-gym]"'
            ) from error
        name = one_of("generator", name, sorted(DATASETS.keys() - {"composite"}))
        if name in RUN_THE_ANSWER:
            raise CourseError(
                f"Reasoning Gym's {name} would run the model's answer as Python. Choose another."
            )
        known = DATASETS[name][1].__dataclass_fields__.keys() - {"seed", "size"}
        options = {one_of(f"option of {name}", k, sorted(known)): v for k, v in options.items()}
        try:
            self.generator = create_dataset(name, seed=0, **options)
        except (AssertionError, TypeError, ValueError) as error:
            raise CourseError(f"Reasoning Gym's {name} refused {options}: {error}") from error

    def draw(self, rng: random.Random) -> Entry:
        return self.generator[rng.getrandbits(31)]

    def prompt(self, problem: Entry) -> str:
        return problem["question"]

    def solution(self, problem: Entry) -> str:
        return (
            super().solution(problem) if problem["answer"] is None else f"{CUE} {problem['answer']}"
        )

    def references(self, problem: Entry) -> list[Reference]:
        return [] if problem["answer"] is None else [Reference("", CUE, f" {problem['answer']}")]

    def grade(self, problem: Entry, completion: str) -> Outcome:
        """The answer is all that follows the last cue or, without one, the whole completion."""
        answer = completion.rpartition(CUE)[2].strip()
        score = (
            0.0 if isinstance(completion, CutOff) else self.generator.score_answer(answer, problem)
        )
        parts = {"format": float(CUE in completion), "score": float(score)}
        return Outcome(float(score >= 1), bool(score >= 1), parts=parts)
