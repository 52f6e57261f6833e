"""Which of the course's data a notebook read, so that a new recording makes its outputs stale."""

import hashlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from course.plumbing.files import DATA

LOG = "data-read.txt"
IN_THE_KERNEL = f"__import__('importlib').import_module('{__name__}').log_reads()"


def log_reads() -> None:
    """From now on, list each data file that this process opens in `LOG`, in the current folder."""
    log, inside = Path(LOG).resolve(), f"{DATA}{os.sep}"
    log.touch()

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and str(arguments[0]).startswith(inside):
            with log.open("a", encoding="utf-8") as file:
                print(Path(arguments[0]).relative_to(DATA).as_posix(), file=file)

    sys.addaudithook(hook)


def logged_reads(folder: Path) -> set[str]:
    """With the weights beside those files, which safetensors opens out of Python's sight."""
    names = (folder / LOG).read_text("utf-8").splitlines()
    beside = (path for name in names for path in (DATA / name).parent.glob("*.safetensors"))
    return {*names, *(path.relative_to(DATA).as_posix() for path in beside)}


def digests(names: Iterable[str]) -> dict[str, str]:
    """Of those that exist."""
    present = sorted(name for name in set(names) if (DATA / name).is_file())
    return {name: hashlib.sha256((DATA / name).read_bytes()).hexdigest()[:12] for name in present}
