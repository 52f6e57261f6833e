"""How much work the chapters do, chosen by the COURSE_PROFILE environment variable."""

import json
import os
import tempfile
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

from course.errors import one_of

T = TypeVar("T")

PROFILES = ("cpu", "gpu", "smoke")
SMALL_PRETRAINED_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"  # A CPU can train it, slowly.


@dataclass(frozen=True)
class Profile:
    name: str

    @property
    def full_size(self) -> bool:
        """Whether experiments are large enough for a chapter to assert its findings."""
        return self.name != "smoke"

    @property
    def trains_pretrained(self) -> bool:
        """At smoke size, naming a model in COURSE_MODEL turns those sections on for a test."""
        return self.name == "gpu" or (self.name == "smoke" and bool(os.environ.get("COURSE_MODEL")))

    def size(self, full: T, *, smoke: T) -> T:
        return full if self.full_size else smoke


def pretrained_model(default: str = "Qwen/Qwen3-0.6B") -> str:
    """The model that the `gpu` profile trains, and the default for tasks in English."""
    return os.environ.get("COURSE_MODEL") or default


def current_profile() -> Profile:
    name = os.environ.get("COURSE_PROFILE") or "cpu"
    return Profile(one_of("profile in COURSE_PROFILE", name, PROFILES))


def folder_for(name: str, recipe: object) -> Path:
    code = zlib.crc32(json.dumps(recipe, sort_keys=True).encode())
    return Path("runs" if current_profile().full_size else _scratch().name) / f"{name}-{code:08x}"


@cache
def _scratch() -> tempfile.TemporaryDirectory:
    """Deleted when Python exits."""
    return tempfile.TemporaryDirectory()
