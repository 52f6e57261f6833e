"""Bring a clone up to date without git touching the student's notebooks."""

import subprocess
from pathlib import Path

from course.errors import CourseError


def pull(clone: Path) -> None:
    """Git leaves a file alone if its index already holds the version that is arriving."""
    if not (clone / ".git").exists():
        raise CourseError(
            f"{clone} is not a clone. Install the newer package, and leave out --pull."
        )
    _git(clone, "fetch")
    _git(clone, "reset", "--quiet", "@{upstream}", "--", "notebooks")
    try:
        _git(clone, "merge", "--ff-only", "--no-autostash", "@{upstream}")
    finally:
        _git(clone, "reset", "--quiet", "--", "notebooks")


def _git(clone: Path, *arguments: str) -> None:
    done = subprocess.run(["git", *arguments], cwd=clone, stderr=subprocess.PIPE, text=True)
    if done.returncode:
        raise CourseError(
            f"None of your files has changed. git says:\n{done.stderr.strip()}\nIf you keep "
            "commits of your own, commit your work, run `git pull`, and update without --pull."
        )
