"""One line of advice, in place of a traceback, for what commonly goes wrong in a notebook.

It imports nothing heavy, since `course lab` runs it in every kernel before any cell.
"""

import _thread
import signal
import threading
import traceback
from types import FrameType, TracebackType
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
            f"`{error.name}` is not defined, in `{lines[-1]}`. If you have just opened or "
            "restarted this notebook, choose Run > Run All Above Selected Cell. If not, check the "
            "spelling."
        )
    return str(error)


def explain_mishaps(shell: Any) -> None:
    """The cell still fails, so Run All stops there. `%debug` still finds the traceback."""

    def show(shell: Any, kind: type, error: Any, trace: TracebackType, **_: Any) -> None:
        error._render_traceback_ = lambda: [advice(error)]
        # IPython would lay out a SyntaxError in its own way, so it is not told the kind.
        shell.showtraceback((Exception if isinstance(error, SyntaxError) else kind, error, trace))

    shell.set_custom_exc(MISHAPS, show)


def _stop_when_safe(_: int, frame: FrameType | None) -> None:
    """An import or a compilation that is stopped part way stays broken until a restart."""
    files = [caller.f_code.co_filename for caller, _ in traceback.walk_stack(frame)]
    if not any(name.startswith("<frozen importlib") or "numba" in name for name in files):
        raise KeyboardInterrupt
    _pending[:] = [threading.Timer(0.2, _thread.interrupt_main)]
    _pending[0].start()


_pending: list[threading.Timer] = []


def _before_a_cell(_: object = None) -> None:
    signal.signal(signal.SIGINT, _stop_when_safe)  # The kernel resets this for every cell.


def _after_a_cell(_: object = None) -> None:
    while _pending:
        _pending.pop().cancel()


def watch_for_mishaps(shell: Any) -> None:
    explain_mishaps(shell)
    shell.events.register("pre_run_cell", _before_a_cell)
    shell.events.register("post_run_cell", _after_a_cell)
