"""Bring a clone up to date without git touching the student's notebooks."""

import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

from course.errors import CourseError
from course.plumbing.files import keep_a_copy

UPSTREAM = "@{upstream}"


def pull(clone: Path) -> Iterator[str]:
    """Yield a line for each solution that was run or edited, and so had to be set aside."""
    if not (clone / ".git").exists():
        raise CourseError(
            f"{clone} is not a clone. Install the newer package, and leave out --pull."
        )
    _git(clone, "fetch")
    start = _git(clone, "merge-base", "HEAD", UPSTREAM).strip()
    if start == _git(clone, "rev-parse", UPSTREAM).strip():
        return
    if start != _git(clone, "rev-parse", "HEAD").strip():
        raise CourseError(
            "You have commits of your own, so none of your files has changed. These two commands "
            "keep the commits on a branch, and leave your files as they are. Then update again.\n"
            f"  git branch before-{_git(clone, 'rev-parse', '--short', 'HEAD').strip()}\n"
            f"  git reset {start[:12]}"
        )
    in_the_way = _changed(clone, "HEAD") & _changed(clone, "HEAD", UPSTREAM)
    solutions = {n for n in in_the_way if n.startswith("solutions/") and n.endswith(".ipynb")}
    if others := [n for n in sorted(in_the_way - solutions) if not n.startswith("notebooks/")]:
        raise CourseError(
            "The new version changes files that you have edited, so none of your files has "
            "changed. This puts your edits aside, and `git stash show -p` shows them. Then update "
            f"again.\n  git stash push -- {shlex.join(others)}"
        )
    for name in sorted(solutions):
        if (clone / name).exists():
            yield f"{name} is replaced. Your copy is {keep_a_copy(clone / name)}."
        _git(clone, "checkout", "--quiet", "HEAD", "--", name)
    # Git leaves a file alone if its index already holds the version that is arriving.
    _git(clone, "reset", "--quiet", UPSTREAM, "--", "notebooks")
    try:
        _git(clone, "merge", "--ff-only", "--no-autostash", UPSTREAM)
    finally:
        _git(clone, "reset", "--quiet", "--", "notebooks")


def _changed(clone: Path, *commits: str) -> set[str]:
    return set(_git(clone, "diff", "--name-only", "--no-renames", "-z", *commits).split("\0")) - {
        ""
    }


def _git(clone: Path, *arguments: str) -> str:
    done = subprocess.run(["git", *arguments], cwd=clone, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise CourseError(f"Nothing of yours is lost. git says:\n{done.stderr.strip()}")
    return done.stdout
