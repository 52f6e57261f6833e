"""The process in which the cells run. It answers one line of JSON with another."""

import builtins
import io
import json
import os
import signal
import sys
import threading
import time
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

import psutil
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

MAX_CHARACTERS = 5000
# What a test relies on, and so what is put back before each.
PROTECTED = ("builtins", "math", "itertools", "random", "torch", "course")


class _Capped(io.StringIO):
    def write(self, text: str) -> int:
        super().write(text[: max(0, MAX_CHARACTERS - self.tell())])
        return len(text)


class _Session:
    def __init__(self) -> None:
        config = Config({"HistoryManager": {"enabled": False}})
        self.shell = InteractiveShell.instance(config=config, colors="nocolor")
        self.shell.enable_gui = lambda gui=None: None  # type: ignore[method-assign]
        self.given: dict[str, Any] = {}
        self.modules: list[tuple[dict[str, Any], dict[str, Any]]] = []

    def run(self, kind: str, source: str) -> None:
        if kind == "test":
            for attributes, originals in self.modules:
                attributes.update(originals)
            own = {k: v for k, v in self.shell.user_ns.items() if not hasattr(builtins, k)}
            # Not through IPython, whose hooks a student could use to swallow the failure.
            exec(source, own | self.given)
            return
        self.shell.run_cell(source).raise_error()
        if kind == "given":
            self.given = dict(self.shell.user_ns)
            loaded = [m for name, m in sys.modules.items() if name.split(".")[0] in PROTECTED]
            self.modules = [(vars(module), dict(vars(module))) for module in loaded]


def _end_with_parent() -> None:
    first = os.getppid()  # On Unix an orphan gets another parent. On Windows it does not.
    while psutil.pid_exists(int(sys.argv[1])) if os.name == "nt" else os.getppid() == first:
        time.sleep(1)
    os._exit(1)


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent stops us.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # Keep the pipes for ourselves, so that nothing printed can pass for an answer.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    for stream in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    session = _Session()
    for line in requests:
        printed, failure = _Capped(), ""
        with redirect_stdout(printed), redirect_stderr(printed):
            try:
                session.run(*json.loads(line))
            except BaseException as error:  # Even `sys.exit()` is only a failed cell.
                failure = f"{type(error).__name__}: {error}"[:MAX_CHARACTERS]
        replies.write(json.dumps([failure, printed.getvalue()]).encode() + b"\n")
