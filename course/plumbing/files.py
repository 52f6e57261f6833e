"""Saving files so that a crash never leaves half of one, and reading versioned JSON."""

import itertools
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import AcquireReturnProxy, FileLock, Timeout

from course.errors import CourseError, without_numpy

PACKAGE = Path(__file__).parents[1]
DATA = PACKAGE / "data"
# Where `solutions` and `docs` are: inside an installed package, or beside it in a clone.
_PACKAGED = PACKAGE / "material"
MATERIAL = _PACKAGED if _PACKAGED.is_dir() else PACKAGE.parent


def claim(folder: Path, activity: str) -> AcquireReturnProxy:
    """Make the folder and lock it, for use in a `with` block."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise CourseError(
            f"Another process is {activity} in {folder}. Wait for it, or choose another --out."
        ) from error


@contextmanager
def plainly_named(folder: Path | str) -> Iterator[str]:
    """The folder, or a link to it if the locale would spell its name in anything but UTF-8.

    The tokenizers library assumes UTF-8, and would not find it.
    """
    name = str(folder)
    if os.fsencode(name) == name.encode(errors="ignore"):
        yield name
        return
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "link").symlink_to(Path(folder).resolve())
        yield str(Path(scratch, "link"))


def holds_other_files(folder: Path, ours: Iterable[str] = ()) -> bool:
    """Whether it has anything but these, a lock, and what file browsers leave behind."""
    harmless = {".lock", ".DS_Store", "Thumbs.db", "desktop.ini", *ours}
    return folder.exists() and any(path.name not in harmless for path in folder.iterdir())


def write_atomically(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".partial")
    with partial.open("wb") as file:
        file.write(content.encode("utf-8") if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def keep_a_copy(path: Path) -> Path:
    """Copy a file into the folder `saved` beside it, under a name that is not yet taken."""
    stem = f"{path.stem}_{datetime.now():%Y-%m-%d}"
    names = (path.parent / "saved" / f"{stem}_{n}{path.suffix}" for n in itertools.count(1))
    kept = next(name for name in names if not name.exists())
    write_atomically(kept, path.read_bytes())
    return kept


def write_json(path: Path, content: Any) -> None:
    write_atomically(path, json.dumps(content, indent=1, default=without_numpy) + "\n")


def write_json_lines(path: Path, rows: Iterable[Any]) -> None:
    write_atomically(path, "".join(json.dumps(row) + "\n" for row in rows))


def read_versioned_json(path: Path, newest_version: int) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())  # From bytes, json copes with a BOM and UTF-16.
        found = int(content["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise CourseError(
            f"{path} is damaged or was not written by this course ({error}). "
            "Restore it from a copy, or use another folder."
        ) from error
    require_readable(path, found, newest_version)
    return content


def require_readable(path: Path, found_version: int, newest_version: int) -> None:
    if found_version > newest_version:
        raise CourseError(
            f"{path} has format version {found_version}, but this copy of the course reads "
            f"up to {newest_version}. Update the course."
        )


def library_versions() -> dict[str, str]:
    """The versions on which a run's numbers depend."""
    return {name: version(name) for name in ("torch", "transformers", "peft", "trl")}
