"""Check the steps of a completion to an arithmetic chain by working them out.

No text is ever run.
"""

import re
from typing import NamedTuple

from course.tasks.arithmetic import FILLER_WORDS, LABELS, Chain, read_answer
from course.tasks.questions.countdown import work_out

_STEP = re.compile(rf"(?:(?:{'|'.join(FILLER_WORDS)}) )*([a-p]\)) ([-+*][0-9]) x=([0-9])")


class Claim(NamedTuple):
    """One line of working: `operation` turns `before` into `after`."""

    before: int
    operation: str
    after: int

    @property
    def result(self) -> int | None:
        """What the line should have said, or None if its operation is not plain arithmetic."""
        value = work_out(f"{self.before}{self.operation}")
        return None if value is None or value.denominator != 1 else int(value) % 10


def read_claims(chain: Chain, completion: str) -> list[Claim | None]:
    """A claim for each line. It is None if the line is not the one that the problem asks for.

    Each line starts from the last result written, right or wrong. The answer claims to copy it.
    """
    claims: list[Claim | None] = []
    x, steps = chain.start, list(zip(LABELS, chain.operations, strict=False))
    for i, line in enumerate(completion.split("\n")):
        step, answer = _STEP.fullmatch(line.strip()), read_answer(line)
        if step and i < len(steps) and (step[1], step[2]) == steps[i]:
            claims.append(Claim(x, step[2], int(step[3])))
        else:
            is_answer = i == len(steps) and answer is not None
            claims.append(Claim(x, "+0", answer or 0) if is_answer else None)
        x = int(step[3]) if step else x
    return claims


def sound_lines(chain: Chain, completion: str) -> list[bool]:
    """Whether each line follows from the one before it."""
    return [c is not None and c.after == c.result for c in read_claims(chain, completion)]


def is_sound(chain: Chain, completion: str) -> bool:
    """Whether the completion is right for the right reasons."""
    return sound_lines(chain, completion) == [True] * (len(chain.operations) + 1)
