"""What tasks of questions share. A completion works line by line, and ends with "Answer: ..."."""

import random
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from course.errors import require_whole
from course.tasks.answers import CUE, chosen_letters, final_answer, same_answer
from course.tasks.generated import drawn
from course.tasks.text import Outcome, Reference, SingleTurnTask, Split


@dataclass(frozen=True)
class Question:
    text: str
    answer: str
    working: str = ""  # The lines that lead to the answer, if they are known.
    options: tuple[str, ...] = ()  # Of a multiple-choice question, whose answer is a letter.


class QuestionTask(SingleTurnTask[Question]):
    """Reward 1 for the right answer. Its format is measured, but earns nothing."""

    instructions = f"Work in short steps, one on each line. End with '{CUE}' and the answer."
    shots: int = 0  # Worked examples shown before each question.

    @cached_property
    def examples(self) -> Sequence[tuple[str, str]]:  # type: ignore[override]
        return [(self.prompt(q), self.solution(q)) for q in self.problems(self.shots, seed=0)]

    def prompt(self, problem: Question) -> str:
        return problem.text + "\n"

    def references(self, problem: Question) -> list[Reference]:
        return [Reference(problem.working and problem.working + "\n", CUE, f" {problem.answer}")]

    def solution(self, problem: Question) -> str:
        [known] = self.references(problem)
        return known.reasoning + known.cue + known.answer

    def is_right(self, problem: Question, answer: str) -> bool:
        if problem.options:
            return chosen_letters(answer, problem.options, same_answer) == problem.answer
        return same_answer(problem.answer, answer, problem.text)

    def grade(self, problem: Question, completion: str) -> Outcome:
        marks, as_asked = final_answer(completion)
        right = bool(marks) and all(self.is_right(problem, mark) for mark in marks)
        if not right and len(marks) > 1 and "," in problem.answer:
            right = self.is_right(problem, ", ".join(marks))  # A list may have a box for each item.
        return Outcome(float(right), right, parts={"format": float(as_asked)})


class GeneratedQuestions(QuestionTask):
    """Endless questions. One in five is held out, by its numbers and whatever its wording."""

    @abstractmethod
    def draw(self, rng: random.Random) -> tuple[Question, object]:
        """A question, and the part of it that decides its split."""

    def problems(self, count: int, seed: int, split: Split = "train") -> list[Question]:
        return drawn(self.draw, count, seed, split)


def require_shots(shots: object) -> None:
    require_whole("shots, the number of worked examples,", shots, 0, 8)
