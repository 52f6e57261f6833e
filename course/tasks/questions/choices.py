"""Multiple choice: show the options under letters, and find the letter of the right one."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from course.errors import CourseError
from course.tasks.answers import LETTERS, chosen_letters
from course.tasks.answers.markup import plain
from course.tasks.questions.columns import (
    ANSWER,
    OPTIONS,
    Record,
    as_text,
    first_of,
    option_columns,
)

_LABEL = re.compile(r"(?:^|[,;]?\s+)\(?([A-Ja-j]) ?[).:](?![0-9]*\.\w)\s*")


def options_of(record: Record) -> dict[str, str]:
    """Each option's text, by its letter. Empty if the question has none."""
    given = first_of(record, OPTIONS)
    if given is None:
        given = [record[name] for name in option_columns(record)]
    if isinstance(given, dict):
        given = given["text"] if "text" in given else [given[key] for key in sorted(given)]
    texts = _unlabelled(given)
    if len(texts) > len(LETTERS):
        raise CourseError(f"there are more than {len(LETTERS)} options.")
    return dict(zip(LETTERS, texts, strict=False))


def _unlabelled(given: Any) -> list[str]:
    if isinstance(given, list | tuple):
        texts = [as_text(option, "option") for option in given if option is not None]
        labels = [_LABEL.match(text) for text in texts]
        if _are_in_order(label and label[1] for label in labels):
            return [_LABEL.sub("", text, count=1) for text in texts]
        return texts
    return _split_at_labels(as_text(given, "options"))


def _split_at_labels(text: str) -> list[str]:
    """Each label is the next letter, written as the first is. So the "b)" of "3(4 b)" is none."""
    labels: list[re.Match[str]] = []
    for label in _LABEL.finditer(text):
        first = labels[0] if labels else label
        expected = chr(ord("A" if first[1].isupper() else "a") + len(labels))
        option = text[labels[-1].end() : label.start()] if labels else ""
        closes_bracket = re.search(r"\([^)\]]*$", option) and re.search(r"\s\w ?\)", label[0])
        if label[1] == expected and not closes_bracket:
            labels.append(label)
    if len(labels) < 2 or labels[0].start():
        raise CourseError("the options cannot be told apart. Give a list, or 'A) ... B) ...'.")
    stops = [label.start() for label in labels[1:]] + [len(text)]
    return [text[label.end() : stop].strip() for label, stop in zip(labels, stops, strict=True)]


def _are_in_order(labels: Iterable[str | None]) -> bool:
    return LETTERS.startswith("".join(label or "?" for label in labels).upper())


def _labels(record: Record) -> list[str]:
    """The file's own, as in ARC, where some options are numbered and others lettered."""
    given = first_of(record, OPTIONS)
    return list(map(str, given.get("label") or ())) if isinstance(given, dict) else []


def first_index(records: Iterable[Record]) -> int | None:
    """0 or 1, if the file numbers its right options. None if it gives their letters or text."""
    numbered, rows = [], list(records)
    for record in rows:
        answer = str(first_of(record, ANSWER)).strip()
        if re.fullmatch("[0-9]", answer) and not _labels(record):
            with suppress(CourseError):  # Such a row is skipped later.
                if options := options_of(record):
                    numbered.append((int(answer), len(options), answer in options.values()))
    if all(is_text for _, _, is_text in numbered):
        if 0 < sum(number < count for number, count, _ in numbered) == len(rows):
            raise CourseError("each answer could be an option's text or its number. Give letters.")
        return None
    has_zero = any(number == 0 for number, _, _ in numbered)
    if has_zero == any(number >= count for number, count, _ in numbered):
        raise CourseError("the answers number the options, but from 0 or from 1? Give letters.")
    return 0 if has_zero else 1


def right_letter(answer: str, record: Record, options: dict[str, str], first: int | None) -> str:
    if answer in (labels := _labels(record)[: len(options)]):
        return LETTERS[labels.index(answer)]
    if first is not None and answer.isdigit() and 0 <= int(answer) - first < len(options):
        return LETTERS[int(answer) - first]
    letters = chosen_letters(plain(answer), list(options.values()))
    if not letters or not set(letters) <= set(options):
        raise CourseError(f"the answer '{answer}' does not name one of the options.")
    return letters
