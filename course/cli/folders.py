"""Which folder a command works in."""

from pathlib import Path

from course.chapters.contents import SOURCES
from course.errors import CourseError
from course.plumbing.files import PACKAGE


def _nearest(pattern: str) -> Path | None:
    """Around us, or else the clone that we were installed from."""
    folders = (Path.cwd(), *Path.cwd().parents, PACKAGE.parent)
    return next((folder for folder in folders if any(folder.glob(pattern))), None)


def find_root() -> Path:
    """A clone of the course, with the chapters' sources."""
    if root := _nearest(SOURCES):
        return root
    raise CourseError("No chapters' sources were found. Run this inside a clone of the course.")


def find_workspace() -> Path:
    """A clone, or a folder that `course init` made."""
    if folder := _nearest("solutions/00_start_here.*"):
        return folder
    raise CourseError("No chapters were found. Run `course init DIR`, and then work inside DIR.")
