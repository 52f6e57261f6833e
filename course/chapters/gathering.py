"""Gather the exercises and the studies from every chapter's folder."""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from course.errors import CourseError

if TYPE_CHECKING:
    from course.arena.comparison.studies import ComparisonStudy
    from course.chapters.assembly import Assembly
    from course.chapters.exercise import Exercise
    from course.experiments.record import Measurement


@cache
def all_exercises() -> "dict[str, Exercise | Assembly]":
    return _gather("checks", "EXERCISES")


@cache
def all_studies() -> "dict[str, ComparisonStudy | list[Measurement]]":
    return _gather("studies", "STUDIES")


def _gather(module: str, table: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for path in sorted(Path(__file__).parent.glob(f"*/{module}.py")):
        own = getattr(import_module(f"course.chapters.{path.parent.name}.{module}"), table)
        if taken := own.keys() & found.keys():
            raise CourseError(f"Another chapter has '{min(taken)}' too. Rename it in {path}.")
        found |= own
    return found
