"""Cut a completion into steps: lines, paragraphs, sentences, or whatever a user's function says."""

import bisect
import itertools
import re
from collections.abc import Callable, Sequence

from course.errors import CourseError, look_up, one_of
from course.policies.causal_lm import END_MARK

StepRule = str | Callable[[str], Sequence[str]]
_BREAKS = {
    "lines": re.compile(r"\n"),
    "paragraphs": re.compile(r"\n[ \t\r]*\n"),
    # The stop after the number of an item in a list ends no sentence.
    "sentences": re.compile(r"(?<!^\d)(?<!^\d\d)[.!?](?=\s)|[。！？\n]", re.MULTILINE),
}


def require_steps(steps: StepRule) -> None:
    if not callable(steps):
        one_of("kind of step", steps, _BREAKS)


def step_starts(pieces: Sequence[str], steps: StepRule = "lines") -> list[int]:
    """The number of tokens before each step. `pieces` are the tokens' texts.

    A function takes the text, and returns its steps in order. A step that is blank, or only the
    end token, joins a neighbour.
    """
    pieces = ["" if piece == END_MARK else piece for piece in pieces]
    text = "".join(pieces)
    if callable(steps):
        cuts = _found_in(text, steps(text))
    else:
        cuts = [found.end() for found in look_up("kind of step", steps, _BREAKS).finditer(text)]
    ends = list(itertools.accumulate(map(len, pieces)))
    starts = [0]
    for cut in cuts:
        if not text[cut:].strip():
            break
        # The token that holds the step's first letter, or the indentation before that.
        blank = re.compile(r"\s*\n").match(text, cut)
        token = bisect.bisect_right(ends, blank.end() if blank else cut)
        if "".join(pieces[starts[-1] : token]).strip():
            starts.append(token)
    return starts


def _found_in(text: str, parts: Sequence[str]) -> list[int]:
    if not (isinstance(parts, list | tuple) and all(isinstance(part, str) for part in parts)):
        raise CourseError(f"The function for steps must return a list of texts, not {parts!r:.80}.")
    cuts = []
    position = 0
    for part in filter(str.strip, parts):
        if (start := text.find(part, position)) < 0:
            raise CourseError(
                f"The function for steps returned {part!r:.80}, which is not the next part of the "
                "completion. It must cut the text, and change nothing."
            )
        cuts.append(start)
        position = start + len(part)
    return cuts[1:]
