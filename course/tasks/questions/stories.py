"""Word problems of two to five steps, in sentences. The benchmark in English is made of these.

prompt      Mia fills 4 trays with 6 rolls each, and sells 9 rolls. How many rolls are left?
completion  The trays hold 4 * 6 = 24 rolls.
            After the sale, there are 24 - 9 = 15.
            The answer is 15.
"""

import operator
import random
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from course.plumbing.files import DATA
from course.tasks.questions.base import GeneratedQuestions, Question
from course.tasks.text import Reference

NAMES = ("Mia", "Ana", "Lucy", "Tom", "Omar", "Ben", "Priya", "Chen", "Zoe", "Ivan")
OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
STEP = re.compile(r"\{?(\w+)\}? ([-+*/]) \{?(\w+)\}? = \{(\w)\}")


@cache
def templates() -> list[list[str]]:
    return tomllib.loads((DATA / "stories.toml").read_text("utf-8"))["stories"]


def worked(lines: Sequence[str], given: dict[str, Any], slip: int | None = None) -> list[float]:
    """Add each step's result to `given`, and list them. The step `slip` comes out 2 too high."""
    results = []
    for step, (left, sign, right, name) in enumerate(STEP.findall("\n".join(lines))):
        operands = (int(part) if part.isdigit() else given[part] for part in (left, right))
        results.append(OPERATIONS[sign](*operands) + 2 * (step == slip))
        given[name] = round(results[-1])
    return results


@dataclass(frozen=True)
class Stories(GeneratedQuestions):
    instructions = "Solve the problem in short sentences, with one calculation on each line."
    examples: Sequence[tuple[str, str]] = (
        (
            "Sam has 2 bags of 5 plums. He eats 3, and then picks 6. How many does he have?\n",
            "The bags hold 2 * 5 = 10 plums.\nAfter he eats 3, there are 10 - 3 = 7.\n"
            "After he picks 6, there are 7 + 6 = 13.\nThe answer is 13.",
        ),
    )
    reply_tokens = 128

    def draw(self, rng: random.Random) -> tuple[Question, object]:
        question = self.story(rng.choice(templates()), rng)
        return question, re.findall(r"\d+", question.text)

    def story(self, template: list[str], rng: random.Random, slip: int | None = None) -> Question:
        """With a `slip`, the working goes wrong at that step. The answer is still the right one."""
        text, *lines = template
        while True:
            given: dict[str, Any] = dict(zip(("name", "other"), rng.sample(NAMES, 2), strict=True))
            given |= {letter: rng.randint(2, 9) for letter in "abcdef"}
            given |= {letter: rng.randint(10, 30) for letter in "AB"}
            results = worked(lines, given)
            if all(result > 0 and result == round(result) for result in results):
                break
        worked(lines, given, slip)
        return Question(
            text.format(**given), str(round(results[-1])), "\n".join(lines).format(**given)
        )

    def references(self, problem: Question) -> list[Reference]:
        return [Reference(problem.working + "\n", "The answer is", f" {problem.answer}.")]


@dataclass(frozen=True)
class LongStories(Stories):
    instructions = "Think step by step, and explain each step. End with the answer in \\boxed{}."
    examples: Sequence[tuple[str, str]] = ()
    reply_tokens = 512
