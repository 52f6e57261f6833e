"""Gather the exercises and the studies of every chapter."""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from course.chapters.assembly import FromSource
from course.errors import CourseError


@cache
def all_exercises() -> dict[str, Any]:
    return _gather("checks", "EXERCISES")


@cache
def all_studies() -> dict[str, Any]:
    """Each can `record` itself: a `Study`, or a `ComparisonStudy`."""
    return _gather("experiments", "STUDIES")


def _gather(package: str, table: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for path in sorted(Path(__file__).parent.glob(f"{package}/[a-z]*.py")):
        own = getattr(import_module(f"course.chapters.{package}.{path.stem}"), table, {})
        if taken := own.keys() & found.keys():
            raise CourseError(f"Another chapter has '{min(taken)}' too. Rename it in {path}.")
        found |= own
        for name, entry in own.items():
            if isinstance(entry, FromSource):
                entry.chapter, entry.name = path.stem, name
    return found
