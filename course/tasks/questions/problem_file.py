"""Turn the rows of a user's file into questions. A bad row is skipped, with the reason."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from course.errors import CourseError
from course.tasks.answers import CUE, final_answer
from course.tasks.questions.base import Question
from course.tasks.questions.choices import first_index, options_of, right_letter
from course.tasks.questions.columns import (
    ANSWER,
    QUESTION,
    SOLUTION,
    Layout,
    Record,
    as_text,
    closing_message,
    first_of,
)
from course.tasks.questions.rows import read_rows
from course.tasks.questions.stored_answers import answer_and_working, tidy_answer
from course.tasks.questions.word_problems import WordProblems

_HELD_OUT = ("held_out", "test", "validation", "valid", "val", "dev")
_GRADER = WordProblems()  # Its grading is that of every task of questions.
MAX_REASONS_SHOWN = 8


@dataclass(frozen=True)
class FileContents:
    splits: dict[str, list[Question]]  # A repeated question is kept once.
    skipped: dict[int, str]  # The reason for each, by the row's number.

    def reasons(self) -> str:
        """A line for each reason, the commonest first."""
        rows = defaultdict(list)
        for number, reason in sorted(self.skipped.items()):
            rows[reason].append(number)
        commonest = sorted(rows.items(), key=lambda item: -len(item[1]))
        lines = [
            f"  row {first}{f' and {len(others):,} more' if others else ''}: {reason}"
            for reason, (first, *others) in commonest[:MAX_REASONS_SHOWN]
        ]
        if rest := sum(len(numbers) for _, numbers in commonest[MAX_REASONS_SHOWN:]):
            lines.append(f"  and {rest:,} more, for other reasons.")
        return "\n".join(lines)


def read_questions(path: Path, layout: Layout | None = None) -> FileContents:
    """Refuses the file only if most of its rows are bad, since the fault is then the file's."""
    layout = layout or Layout()
    rows, skipped, delimiter = read_rows(path, layout)
    total = len(rows) + len(skipped)
    try:
        rows = layout.applied(rows) if rows else rows
        first_option = first_index(rows.values())
    except CourseError as error:
        raise CourseError(f"{path}: {error}") from None

    by_text: dict[str, list[tuple[int, Question, str]]] = defaultdict(list)
    for number, record in rows.items():
        try:
            question = _question(record, layout, delimiter, first_option)
            entry = (number, _with_full_marks(question), _split(record))
            by_text[question.text].append(entry)
        except CourseError as error:
            skipped[number] = str(error)

    splits: dict[str, list[Question]] = {"train": [], "held_out": []}
    for (first, question, split), *repeats in by_text.values():
        if all(_agree(question, other) and split == place for _, other, place in repeats):
            splits[split].append(question)
            continue
        for number in (first, *(number for number, _, _ in repeats)):
            skipped[number] = "another row asks the same, with another answer or split."

    contents = FileContents(splits, skipped)
    if skipped and (2 * len(skipped) > total or total - len(skipped) < 2):
        raise CourseError(
            f"{path}: {len(skipped):,} of its {total:,} rows cannot be used.\n{contents.reasons()}"
        )
    return contents


def _agree(question: Question, other: Question) -> bool:
    return _GRADER.grade(question, f"{CUE} {other.answer}").success


def _question(record: Record, layout: Layout, delimiter: str, first_option: int | None) -> Question:
    text = layout.wording(record)
    solutions = first_of(record, SOLUTION) or closing_message(first_of(record, QUESTION))
    solution = as_text(solutions[:1] if isinstance(solutions, list) else solutions, "solution")
    answer, working = answer_and_working(first_of(record, ANSWER), solution)
    if delimiter and re.fullmatch("(?:sub|grand )?total:?", text.lower()):
        raise CourseError("this looks like a sum of the rows above.")
    if delimiter and answer.isdigit() and re.fullmatch("[0-9]{3}", solution):
        raise CourseError(f'write "{answer},{solution}" in quotes, or without its comma.')
    if not (answer and (options := options_of(record))):
        return Question(text, tidy_answer(answer, delimiter), working)
    letter = right_letter(answer, record, options, first_option)
    listed = [f"{label}) {option}" for label, option in options.items()]
    return Question("\n".join([text, *listed]), letter, working, tuple(options.values()))


def _split(record: Record) -> str:
    given = as_text(record.get("split"), "split")
    name = re.sub("[ -]", "_", given.lower())
    if name not in ("", "train", *_HELD_OUT):
        raise CourseError(f"the split is '{given}'. Write train or held_out.")
    return "held_out" if name in _HELD_OUT else "train"


def _with_full_marks(question: Question) -> Question:
    """The question, once its own solution is known to score 1."""
    if _GRADER.grade(question, _GRADER.solution(question)).success:
        return question
    if not _GRADER.grade(question, completion := f"{CUE} {question.answer}").success:
        raise CourseError(f"even '{completion}' would score 0. Give one short answer.")
    marks = final_answer(question.working).marks
    if not any(_GRADER.is_right(question, mark) for mark in marks):
        raise CourseError(
            "the solution gives another answer than the row's. Fix one of them, or leave the "
            "solutions out with --task-option ignore=COLUMN."
        )
    # A solution may box results on its way, which in a completion would be a list of guesses.
    unboxed = replace(question, working=re.sub(r"\\(?:boxed|fbox|framebox)", "", question.working))
    is_sound = _GRADER.grade(unboxed, _GRADER.solution(unboxed)).success
    return unboxed if is_sound else replace(question, working="")
