"""Send cells to the server. When one has to be killed, start again without it."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil

from course.delivery.cells.sandbox import sandboxed
from course.errors import CourseError, require_number

SECONDS_TO_START = 300  # For the given cells, which import torch, perhaps from a slow disk.


@dataclass(frozen=True)
class Cell:
    """Given cells are ours, and come first. A test sees the student's names, except where they
    hide a given or a built-in one, and leaves no names behind."""

    kind: Literal["given", "own", "test"]
    source: str
    after: int | None = None  # It is left out, and shares the result, if that cell has failed.


@dataclass(frozen=True)
class Result:
    failure: str = ""  # Empty if the cell ran to its end.
    printed: str = ""
    killed: bool = False


@dataclass(frozen=True)
class Limits:
    """For one cell."""

    seconds: float = 30
    gigabytes: float = 2
    sandbox: bool = True

    def __post_init__(self) -> None:
        require_number("The timeout", self.seconds, 1)
        require_number("The memory limit", self.gigabytes, 1)


def run_cells(
    cells: Sequence[Cell], limits: Limits, stop: threading.Event | None = None
) -> list[Result]:
    """Setting `stop` abandons the work, from another thread."""
    killed: dict[int, Result] = {}
    results: dict[int, Result] = {}
    while len(results) < len(cells):
        with _Process(limits, stop or threading.Event()) as process:
            for number, cell in enumerate(cells):
                if number in killed or (cell.kind == "test" and number in results):
                    continue
                if cell.after is not None and results[cell.after].failure:
                    results[number] = results[cell.after]
                    continue
                result = results[number] = process.run(cell)
                if cell.kind == "given" and result.failure:
                    raise CourseError(
                        f"One of the course's own cells failed: {result.failure} "
                        "Run `course doctor` to check the installation."
                    )
                if result.killed:
                    killed[number] = result
                    break
    return [results[number] for number in range(len(cells))]


class _Process:
    def __init__(self, limits: Limits, stop: threading.Event) -> None:
        self.limits, self.stop = limits, stop
        self.folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        program = "from course.delivery.cells.server import serve; serve()"
        command = [sys.executable, "-P", "-c", program, str(os.getpid())]
        environment = os.environ | {"IPYTHONDIR": self.folder.name}
        if limits.sandbox:
            command, environment = sandboxed(command, Path(self.folder.name))
        environment |= {"OMP_NUM_THREADS": "1", "MPLBACKEND": "agg", "COURSE_STATIC": "1"}
        # A `%pip install` then ends at once, having changed nothing.
        environment |= {"HF_HUB_OFFLINE": "1", "PIP_NO_INDEX": "1", "PIP_DRY_RUN": "1"}
        self.child = psutil.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=self.folder.name,
            env=environment,
        )

    def __enter__(self) -> "_Process":
        return self

    def __exit__(self, *_: object) -> None:
        for member in self._family():
            with suppress(psutil.Error):
                member.kill()
        self.child.wait()
        with suppress(OSError):
            self.child.stdin.close()
        self.folder.cleanup()

    def run(self, cell: Cell) -> Result:
        replies: list[Result] = []

        def exchange() -> None:
            with suppress(OSError, ValueError, TypeError):
                self.child.stdin.write(json.dumps([cell.kind, cell.source]).encode() + b"\n")
                self.child.stdin.flush()
                failure, printed = map(_encodable, json.loads(self.child.stdout.readline()))
                replies.append(Result(failure, printed))

        waiter = threading.Thread(target=exchange, daemon=True)
        waiter.start()
        seconds = SECONDS_TO_START if cell.kind == "given" else self.limits.seconds
        deadline = time.monotonic() + seconds
        while waiter.is_alive():
            if self.stop.is_set():
                raise KeyboardInterrupt
            if time.monotonic() > deadline:
                return Result(f"It was stopped after {seconds:g} seconds.", killed=True)
            if self._bytes_held() > self.limits.gigabytes * 1e9:
                return Result(f"It used over {self.limits.gigabytes:g} GB of memory.", killed=True)
            waiter.join(0.05)
        return replies[0] if replies else Result("It made Python crash or exit.", killed=True)

    def _family(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            return [self.child, *self.child.children(recursive=True)]
        return []

    def _bytes_held(self) -> int:
        with suppress(psutil.Error):
            return sum(member.memory_info().rss for member in self._family())
        return 0


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
