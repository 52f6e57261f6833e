"""Everything that `course record` can rebuild."""

from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any

from course.arena.recordings import record_arena, record_policies, record_survey
from course.chapters.experiments.lab_pretrained_grpo import record_lab
from course.chapters.experiments.lab_tool_agent import record_tool_user
from course.chapters.experiments.verifiers_and_search import record_verifier
from course.chapters.gathering import all_studies
from course.experiments.english import LONG, record_english
from course.experiments.pretrained import PRETRAINED_STUDIES
from course.plumbing.files import MATERIAL
from course.truth.english import ENGLISH


def all_recorders() -> dict[str, Callable[..., Any]]:
    """Each takes `out` and `workers`, and returns what it wrote."""
    studies = all_studies() | PRETRAINED_STUDIES
    return {name: partial(study.record, name) for name, study in studies.items()} | {
        "english": partial(record_english, "english"),
        "english_long": partial(record_english, "english_long", out=ENGLISH / "long", recipe=LONG),
        "arena": record_arena,
        "survey": record_survey,
        "arena_policies": _alone(record_policies),
        "verifier": _alone(record_verifier),
        "tool_user": _alone(record_tool_user),
        "lab_pretrained_grpo": _alone(record_lab),
        "lens": _alone(record_front_picture),
    }


def record_front_picture(out: Path = MATERIAL / "docs") -> Path:
    """By running the lines that the README shows under it."""
    lines = (MATERIAL / "README.md").read_text("utf-8").split("```python")[1].split("```")[0]
    with chdir(out):
        exec(lines, {})
    return out / "lens.png"


def _alone(record: Callable[..., Any]) -> Callable[..., Any]:
    """For one that runs in this process."""
    return lambda workers=None, **out: record(**out)
