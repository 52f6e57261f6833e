"""What each column of a problem file is for. No part of a question is dropped unseen."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from course.errors import CourseError
from course.plumbing.spreadsheets import column_name, tidy_cell

Record = dict[str, Any]

# The names that each may go by. If a row has two of them, the earlier one wins.
QUESTION = ("question", "problem", "prompt", "query", "messages", "instruction", "input")
ANSWER = (
    *("answer", "final_answer", "ground_truth", "answerkey", "answer_key", "answers"),
    *("correct", "correct_answer", "expected_answer", "final_ans", "target"),
)
SOLUTION = ("solution", "working", "rationale", "response")
STORY = ("body", "context", "passage", "story")
OPTIONS = ("options", "choices")
_ABOUT = re.compile(
    r"(?:.*_)?(?:id|idx|index|type|level|subject|topic|category|source|url|tags?|notes?|comments?"
    r"|difficulty|domain|equation|formula|explanation|author|ability|license|metadata|info|model)"
    r"|split|(?:is|original|source)_.*"
)
_NEEDED = re.compile(r"(?:.*_)?(?:image|img|figure|diagram|picture|table)s?(?:_.*)?|numbers")
LONGEST_LABEL = 3  # Words. A cell with more might be part of the question.


def names_problems(names: set[str]) -> bool:
    return bool(names & {*QUESTION} and names & {*ANSWER, *SOLUTION, "reward_model"})


def first_of(record: Record, names: Sequence[str]) -> Any:
    return next((record[name] for name in names if name in record), None)


def option_columns(record: Record) -> list[str]:
    """Such as option_1 and option_2. Or a and b, which are something else unless one is named."""
    is_lettered = re.fullmatch("[a-jA-J]", str(first_of(record, ANSWER)).strip())
    pattern = "(?:option|choice)_?[a-j0-9]" + ("|[a-j]" if is_lettered else "")
    found = sorted(filter(re.compile(pattern).fullmatch, record))
    return found if len(found) > 1 else []


def as_text(value: Any, role: str) -> str:
    if isinstance(value, list) and len(value) == 1:
        [value] = value
    if isinstance(value, list | tuple | dict | bytes):
        raise CourseError(f"the {role} must be text or a number.")
    return "" if value is None else tidy_cell(str(value))


@dataclass(frozen=True)
class Layout:
    """The user's word on columns that the course does not know."""

    show: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    ignore_rest: bool = False

    @classmethod
    def of(cls, show: str | Sequence[str], ignore: str | Sequence[str] | bool) -> "Layout":
        return cls(_names(show), () if isinstance(ignore, bool) else _names(ignore), ignore is True)

    def applied(self, rows: Mapping[int, Record]) -> dict[int, Record]:
        """The rows, without what is ignored."""
        present = {name for record in rows.values() for name in record}
        if absent := [name for name in (*self.show, *self.ignore) if name not in present]:
            listed = ", ".join(sorted(present))
            raise CourseError(f"no column '{absent[0]}' has anything in it. There are: {listed}.")
        if rows and not names_problems(present):
            raise CourseError(
                f"its columns are {', '.join(sorted(present)[:20])}. Name one of them question, "
                "and another answer."
            )
        needed = {*QUESTION, *ANSWER, *SOLUTION, "split", *self.show}
        kept = (present & needed if self.ignore_rest else present) - {*self.ignore}
        return {n: {k: v for k, v in record.items() if k in kept} for n, record in rows.items()}

    def wording(self, record: Record) -> str:
        """The question, after any story that it asks about."""
        question = _chat_text(first_of(record, QUESTION))
        if not question:
            raise CourseError("the question is missing. Fill it in, or delete the row.")
        stories = [as_text(record.get(name), name) for name in dict.fromkeys((*self.show, *STORY))]
        text = " ".join([*(story for story in stories if story not in question), question])
        placed = (*self.show, *option_columns(record))
        for name, value in record.items():
            if not (self.ignore_rest or name in placed or _is_understood(name, value, text)):
                raise CourseError(
                    f"the column '{name}' is not understood, and may be part of the question. "
                    f"Add --task-option show={name} to show it, or --task-option ignore={name}."
                )
        return text


def _names(given: Any) -> tuple[str, ...]:
    listed = given if isinstance(given, list | tuple) else str(given).split(",")
    return tuple(column_name(str(name)) for name in listed if str(name).strip())


def _is_understood(name: str, value: Any, shown: str) -> bool:
    if name in (*ANSWER, *SOLUTION, *STORY, *OPTIONS):
        return True
    if name in QUESTION:  # A second one may only repeat the first, or wrap it in instructions.
        said = [m for m in value if m.get("role") == "user"] if _is_chat(value) else value
        text = _chat_text(said)
        return text in shown or shown in text
    if _NEEDED.fullmatch(name):
        return False
    if _ABOUT.fullmatch(name):
        return True
    if isinstance(value, list | dict | bytes):
        return False
    return len(str(value).split()) <= LONGEST_LABEL or str(value).strip() in shown


def _is_chat(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(message, dict) for message in value)


def _chat_text(value: Any) -> str:
    """Plain text, or what the system and the user say in a chat."""
    if not isinstance(value, list):
        return as_text(value, "question")
    if not (_is_chat(value) and all(m.get("role") in ("system", "user") for m in value)):
        raise CourseError("a chat prompt must be a list of messages from the system and the user.")
    return "\n\n".join(filter(None, (as_text(m.get("content"), "message") for m in value)))
