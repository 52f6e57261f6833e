"""One line on what to do, in place of a traceback, for the slips that every reader makes."""

import traceback
from types import TracebackType
from typing import Any

from course.errors import CourseError

MISHAPS = (NameError, SyntaxError, KeyboardInterrupt, CourseError)


def advice(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Stopped. Run this cell again before the cells that depend on it."
    if isinstance(error, SyntaxError):
        line = (error.text or "").strip()
        cause = error.msg.replace("incomplete input", "a bracket or a quote was never closed")
        return f"Python cannot read line {error.lineno} of this cell: {cause}.   {line}"
    if isinstance(error, NameError) and error.name:
        lines = [frame.line for frame in traceback.extract_tb(error.__traceback__)]
        return (
            f"`{error.name}` is not defined, in `{lines[-1]}`. Check its spelling, or "
            "if you skipped a cell, choose Run > Run All Above Selected Cell."
        )
    return str(error)


def explain_mishaps(shell: Any) -> None:
    """The cell still fails, so Run All stops there. `%debug` still finds the traceback."""

    def show(shell: Any, kind: type, error: Any, trace: TracebackType, **_: Any) -> None:
        error._render_traceback_ = lambda: [advice(error)]
        # IPython would lay out a SyntaxError in its own way, so it is not told the kind.
        shell.showtraceback((Exception if isinstance(error, SyntaxError) else kind, error, trace))

    shell.set_custom_exc(MISHAPS, show)
