"""What each column of a problem file is for. No part of a question is dropped unseen."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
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
# These describe a problem, and are no part of it.
_METADATA = re.compile(
    r"(?:.*_)?(?:u?u?id|idx|index|type|level|subject|topic|category|source|url|tags?|notes?"
    r"|comments?|difficulty|domain|equation|formula|explanation|author|ability|license|metadata"
    r"|info|model|year|contest|dataset|language|lang)|split|label|(?:is|original|source)_.*"
)
_TEMPLATE_MARK = re.compile(r"<[|｜]\w+[|｜]>|<\|turn>|<start_of_turn>|\[/?INST\]")
SHORTEST_REPEAT = 20  # Characters. A shorter cell may be in the question by chance.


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


def column_names(given: Any) -> tuple[str, ...]:
    """From a list, or from names with commas between."""
    listed = given if isinstance(given, list | tuple) else str(given).split(",")
    return tuple(column_name(str(name)) for name in listed if str(name).strip())


@dataclass(frozen=True)
class Layout:
    """What the user has said of a file. `ProblemFile` explains each."""

    roles: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # Such as "answer".
    show: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    ignore_rest: bool = False
    rows_key: str = ""
    strict: bool = True

    def names_problems(self, names: set[str]) -> bool:
        """Whether these columns hold questions and answers."""
        questions = self.roles.get("question", QUESTION)
        answers = (*ANSWER, *SOLUTION, "label", "messages", *self.roles.get("answer", ()))
        return bool(names & {*questions} and names & {*answers, *self.roles.get("solution", ())})

    def applied(self, rows: Mapping[int, Record]) -> dict[int, Record]:
        """The rows with the usual names for their columns, and without what is ignored."""
        present = {name for record in rows.values() for name in record}
        listed = ", ".join(sorted(present)[:20])
        named = [name for names in self.roles.values() for name in names]
        if absent := [name for name in (*named, *self.show, *self.ignore) if name not in present]:
            raise CourseError(f"no column '{absent[0]}' has anything in it. There are: {listed}.")
        if rows and not self.names_problems(present):
            raise CourseError(
                f"its columns are {listed}. Say which is which, with --task-option question=NAME "
                "and --task-option answer=NAME."
            )
        roles = dict(self.roles)
        if "label" in present and not present & {*ANSWER, *SOLUTION, *self.ignore}:
            roles.setdefault("answer", ("label",))  # Beside an answer, a label is something else.
        needed = {*QUESTION, *ANSWER, *SOLUTION, "split", *self.show}
        kept = (present & needed if self.ignore_rest else present) - {*self.ignore}
        return {number: _renamed(record, kept, roles) for number, record in rows.items()}

    def wording(self, record: Record) -> str:
        """The question, after any story that it asks about."""
        question = _chat_text(first_of(record, QUESTION))
        if not question:
            raise CourseError("the question is missing.")
        stories = [as_text(record.get(name), name) for name in dict.fromkeys((*self.show, *STORY))]
        text = " ".join([*(s for s in stories if s and not _repeats(s, question)), question])
        if self.strict and not self.ignore_rest:
            self._require_all_shown(record, text)
        return text

    def _require_all_shown(self, record: Record, text: str) -> None:
        if _TEMPLATE_MARK.search(text):
            raise CourseError(
                "the question holds a chat template's marks. Give the plain question: the model's "
                "own template is added to it."
            )
        placed = (*self.show, *option_columns(record))
        unknown = [n for n in record if n not in placed and not _is_understood(n, record[n], text)]
        if unknown:
            names = ",".join(unknown)
            raise CourseError(
                f"the column '{unknown[0]}' is not understood, and may be part of the question. "
                f"Add --task-option show={names} to show it, options={names} if those are its "
                f"options, or ignore={names}."
            )


def _renamed(record: Record, kept: set[str], roles: Mapping[str, tuple[str, ...]]) -> Record:
    """A column that the user named takes the place of any with a usual name for its role."""
    found = {name: value for name, value in record.items() if name in kept}
    usual = {"question": ("question",), "answer": ANSWER, "solution": SOLUTION, "options": OPTIONS}
    for role, names in roles.items():
        for name in (*usual[role], *names):
            found.pop(name, None)
    for role, names in roles.items():
        if cells := [record[name] for name in names if name in record]:
            found[role] = cells if len(names) > 1 else cells[0]
    return found


def _repeats(cell: str, shown: str) -> bool:
    return len(cell) >= SHORTEST_REPEAT and cell in shown


def _is_understood(name: str, value: Any, shown: str) -> bool:
    if name in (*ANSWER, *SOLUTION, *STORY, *OPTIONS):
        return True
    if name in QUESTION:  # A second one may only repeat the first, or wrap it in instructions.
        said = [m for m in value if m.get("role") == "user"] if _is_chat(value) else value
        text = _chat_text(said)
        return text in shown or shown in text
    if name in ("equation", "formula") and re.search(rf"\b(?:the|this) {name}\b", shown):
        return str(value) in shown  # "Solve the equation" needs it. Elsewhere it is the working.
    return bool(_METADATA.fullmatch(name)) or _repeats(str(value).strip(), shown)


def _is_chat(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(message, dict) for message in value)


def closing_message(value: Any) -> str:
    """The assistant's answer, if a chat ends with one."""
    has_answer = _is_chat(value) and value and value[-1].get("role") == "assistant"
    return as_text(value[-1].get("content"), "message") if has_answer else ""


def _chat_text(value: Any) -> str:
    """Plain text, or what the system and the user say in a chat."""
    if not isinstance(value, list):
        return as_text(value, "question")
    asked = value[:-1] if closing_message(value) else value
    if not (_is_chat(asked) and all(m.get("role") in ("system", "user") for m in asked)):
        raise CourseError("a chat prompt must be a list of messages from the system and the user.")
    return "\n\n".join(filter(None, (as_text(m.get("content"), "message") for m in asked)))
