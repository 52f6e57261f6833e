"""Credit Where Due: credit assignment in reinforcement learning for language models."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """`course.explain`, loaded late, so that `course.functional` needs only torch."""
    if name != "explain":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("course.diagnosis.explanation").explain
