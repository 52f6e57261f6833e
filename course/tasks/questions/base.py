"""What tasks of questions share. A reply works line by line, and ends with "Answer: ..."."""

import random
import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from course.errors import require_whole
from course.tasks.answers import CUE, final_answer, same_answer
from course.tasks.generated import drawn
from course.tasks.text import Outcome, Reference, SingleTurnTask, Split


@dataclass(frozen=True)
class Question:
    text: str
    answer: str
    working: str = ""  # The lines that lead to the answer, if they are known.
    also_right: str = ""  # Another way to give the answer, such as the text of a lettered option.


def _mislabels_an_option(question: str, answer: str) -> bool:
    """As "B) 9" does, if the question lists 9 under C."""
    if not (labelled := re.fullmatch(r"\(?([A-J])[).:] (.+)", answer)):
        return False
    letters = re.findall(rf"\b([A-J])[).] {re.escape(labelled[2])}(?![\w.]\w|\w)", question)
    return bool(letters) and labelled[1] not in letters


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
        if _mislabels_an_option(problem.text, answer):
            return False
        ways = filter(None, (problem.answer, problem.also_right))
        return any(same_answer(way, answer, problem.text) for way in ways)

    def grade(self, problem: Question, reply: str) -> Outcome:
        statements, as_asked = final_answer(reply)
        right = bool(statements) and all(self.is_right(problem, text) for text in statements)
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
