"""A script's data set, in the shape of a task. TRL does the prompting and the grading."""

import random
import re
from typing import Any, NoReturn

from course.errors import CourseError
from course.tasks import Reference, SingleTurnTask, TextTask
from course.tasks.text import Split
from course.training.feed import Row

LAST_LINE = re.compile(r"(?P<cue>.*(?:Answer:|####))?(?P<answer>.*)")


def left_to_trl(*_: Any, **__: Any) -> NoReturn:
    raise CourseError(
        "This method writes or grades text in a way of its own, which a TRL script leaves to TRL. "
        "Train it with `course train`, where --task FILE.py:CLASS takes a task of yours."
    )


class ToolDataset(TextTask[Row]):
    """An episode may have several turns, and cannot be taken up again from the middle."""

    start = left_to_trl

    def __init__(self, rows: Any, reference_column: str) -> None:
        self.rows, self.reference_column = rows, reference_column

    def problems(self, count: int, seed: int, split: Split = "train") -> list[Row]:
        if not hasattr(self.rows, "__len__"):  # A stream.
            return list(self.rows.shuffle(seed=seed % 2**32).take(count))
        return [self.rows[i] for i in random.Random(seed).choices(range(len(self.rows)), k=count)]

    def solution(self, problem: Row) -> str:
        if self.reference_column not in problem:
            raise CourseError(
                f"It reads a solution from the column '{self.reference_column}', but the data set "
                f"has only: {', '.join(problem)}. Add that, or pass reference_column=NAME."
            )
        known = problem[self.reference_column]
        is_chat = isinstance(known, list) and known and isinstance(known[-1], dict)
        return known[-1]["content"] if is_chat else "" if known is None else str(known)


class PromptDataset(ToolDataset, SingleTurnTask[Row]):
    """One reply to each row."""

    prompt = grade = left_to_trl

    def references(self, problem: Row) -> list[Reference]:
        """The last line answers, after its cue if it has one."""
        reasoning, line_break, last = self.solution(problem).strip().rpartition("\n")
        parts = LAST_LINE.match(last)
        assert parts
        return [Reference(reasoning + line_break, parts["cue"] or "", parts["answer"])]
