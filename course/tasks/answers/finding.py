"""Step 1: find the answer. If it is marked, the prose around the mark is not read."""

import re
from itertools import accumulate
from typing import NamedTuple

from course.tasks.answers.markup import plain, sentences
from course.tasks.answers.thinking import COMMON_MARKS
from course.tasks.text import CutOff

CUE = "Answer:"
MAX_MARK_LENGTH = 500
MAX_MARKS = 64

# Only at the start of a line or a sentence: "Check the answer: ..." announces nothing.
_CUE = re.compile(
    r"(?:^|(?<=[.!?0-9)$] ))"
    r"(?:[ \t#*_>$,-]|\b(?:so|thus|hence|therefore|and|the|my|our|final|correct|short)\b){0,24}"
    r"answer[*_ ]{0,4}(?:is[*_ ]{0,4})?[:：][*_]{0,4}"
    r"(?:[\s$*_]|```\w*|\\\[(?=\s)){0,24}?\n?(?=[^\n]*?(?:(?<!`)\b\w|[^\s$*_`\\\[\w]))",
    re.IGNORECASE | re.MULTILINE,
)
_BOX = re.compile(r"\\(?:boxed|fbox|framebox) ?\{")
_TAGS = re.compile(r"<answer>((?:(?!</?answer>).)*)</answer>", re.DOTALL)
_HASHES = re.compile(r"(?<!#)####(?!#)([^\n#]*)\Z")
_PHRASE = re.compile(r"\b(?:answer|choice|option) is\b[*:\s]*(.*)", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"^(?:[-*•] |[0-9]{1,2}[.)] |\W*step [0-9]+\W+)(?=\S)", re.IGNORECASE)
_SIGN_OFF = re.compile(r"\D*(?::|\D \D*!|\b(?:hope|let me know)\b\D*)", re.IGNORECASE)
_OPTION = re.compile(r"\W*[A-J][.)] ")


class FinalAnswer(NamedTuple):
    marks: tuple[str, ...]  # Without repeats. They must agree.
    as_asked: bool  # Whether one came after the cue.


def final_answer(completion: str) -> FinalAnswer:
    """What stands in a box or in tags, or follows a cue. Failing that, the conclusion.

    So a right answer counts without the format, and a model cannot seem to improve just by
    learning that. A completion that was cut off has no conclusion, and may end in half an answer.
    """
    is_finished = not isinstance(completion, CutOff)
    text = completion.rstrip() if is_finished else completion
    for thinking in COMMON_MARKS:
        text = thinking.after(text)
    whole_lines = text if is_finished else text.rpartition("\n")[0]

    marks = boxed_answers(text)
    marks += [tagged for tagged in _TAGS.findall(text) if not _BOX.search(tagged)]
    marks += _HASHES.findall(text) if is_finished else []
    cued = _after_cues(whole_lines)
    for place, line in enumerate(cued, start=1):
        is_followed = bool(marks) or place < len(cued)
        if not (_BOX.search(line) or "<answer>" in line or is_followed and _heads_working(line)):
            marks.append(line)
    if is_finished and not marks:
        marks = _conclusion(text)

    distinct = dict.fromkeys(marks)
    if len(distinct) >= MAX_MARKS or any(len(mark) > MAX_MARK_LENGTH for mark in distinct):
        return FinalAnswer((), bool(cued))
    return FinalAnswer(tuple(dict.fromkeys(filter(None, map(plain, distinct)))), bool(cued))


def boxed_answers(text: str) -> list[str]:
    """What each closed box holds."""
    found = []
    for box in _BOX.finditer(text):
        inside = text[box.end() : box.end() + MAX_MARK_LENGTH]
        depths = accumulate((c == "{") - (c == "}") for c in inside)
        length = next((i for i, depth in enumerate(depths) if depth < 0), 0)
        found.append(inside[:length].strip())
    return [contents for contents in found if contents]


def _after_cues(text: str) -> list[str]:
    """The rest of each cue's line or, if that is empty, the next line that says anything."""
    starts = (cue.end() for cue in _CUE.finditer(text))
    return [text[i : i + MAX_MARK_LENGTH + 1].partition("\n")[0].strip() for i in starts]


def _heads_working(line: str) -> bool:
    """As in "Answer: Let us add them up.", where the real mark comes further down."""
    words = len(line.split())
    has_digit = any(character.isdigit() for character in line)
    return line.rstrip("* ").endswith(":") or words > (10 if has_digit else 2)


def _conclusion(text: str) -> list[str]:
    """What follows the last "the answer is", or else the last sentence that may hold an answer."""
    lines = [line for line in text.splitlines() if re.search(r"\w", line)]
    if said := [rest for rest in _PHRASE.findall(text) if rest.strip()]:
        return said[-1:]
    if not lines or sum(bool(_OPTION.match(line)) for line in lines[-2:]) == 2:
        return []  # To copy out the options is not to choose the last.
    ending = [s for line in lines[-2:] for s in sentences(_LIST_NUMBER.sub("", line.strip()))]
    is_sign_off = len(ending) > 1 and _SIGN_OFF.fullmatch(ending[-1][-200:])
    return [ending[-2] if is_sign_off else ending[-1]]
