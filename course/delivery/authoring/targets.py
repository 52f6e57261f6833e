"""A notebook that we generate, and how the one on the disk compares with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from course.chapters.contents import SOURCES, number_of
from course.delivery.authoring.notebooks import (
    NOTEBOOK_FORMAT,
    fingerprint,
    is_edited,
)
from course.errors import CourseError
from course.plumbing.files import require_readable, write_atomically


def read_notebook(path: Path) -> NotebookNode | None:
    """None if it is missing or damaged."""
    try:
        return nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
    except (FileNotFoundError, ValueError, AttributeError, TypeError, nbformat.ValidationError):
        return None


@dataclass(frozen=True)
class Target:
    path: Path
    wanted: NotebookNode

    def content(self) -> bytes:
        return (nbformat.writes(self.wanted) + "\n").encode()

    def write(self) -> bool:
        """Write it unless it has been edited or is up to date, and say whether we did."""
        needed = self.state() in ("missing", "stale")
        if needed:
            write_atomically(self.path, self.content())
        return needed

    def state(self) -> str:
        """One of "missing", "edited", "stale" and "current"."""
        if not self.path.exists():
            return "missing"
        if (found := read_notebook(self.path)) is None:
            return "edited"  # Perhaps a merge conflict, with someone's work still inside.
        if is_edited(found):
            return "edited"
        require_readable(self.path, found.metadata.course.format_version, NOTEBOOK_FORMAT)
        return "current" if self.is_current(found) else "stale"

    def is_current(self, found: NotebookNode) -> bool:
        return fingerprint(found) == fingerprint(self.wanted)


def chapter_sources(root: Path, chapters: Sequence[str] = ()) -> list[Path]:
    """The sources of the chapters named by number or by file name, or of them all."""
    sources = sorted(root.glob(SOURCES))
    numbers = {number_of(name) for name in chapters}
    if unknown := numbers - {number_of(source) for source in sources}:
        known = ", ".join(source.stem for source in sources)
        raise CourseError(f"Unknown chapter '{min(unknown)}'. Choose from: {known}.")
    return [source for source in sources if not numbers or number_of(source) in numbers]
