"""05b · Lab: GRPO on a pretrained model: its experiments."""

import ast
import hashlib
import inspect
import itertools
import json
import runpy
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent
from typing import Any

from IPython.display import display

from course.errors import CourseError, one_of
from course.plumbing.files import DATA, MATERIAL, library_versions, read_versioned_json, write_json
from course.plumbing.profiles import (
    SMALL_PRETRAINED_MODEL,
    current_profile,
    folder_for,
    pretrained_model,
)
from course.policies.hardware import require_gpu, use_every_core
from course.views.style import captioned

LAB_FORMAT = 1
RECORDING = DATA / "labs" / "pretrained_grpo.json"
SOURCE = MATERIAL / "solutions" / "05b_lab_pretrained_grpo.py"
_recording_to: list[Path] = []  # While `record_lab` runs.


@dataclass
class Lab:
    route: str
    model: str
    difficulty: dict[str, int]  # For `WordProblems`.
    tokens: int  # The limit on a completion.
    steps: int
    is_current: bool = True  # Whether every step shown so far is the one that was recorded.

    def folder(self, name: str) -> str:
        """A new one each time, so that no run's transcripts mix with an earlier one's."""
        recipes = ([self.model, self.difficulty, self.tokens, n] for n in itertools.count())
        folders = (folder_for(f"lab-{name}", recipe) for recipe in recipes)
        return str(next(folder for folder in folders if not folder.exists()))

    def run(self, step: Callable[..., Any], *arguments: Any) -> Any:
        """`step(*arguments)`, which must return plain data."""
        name = " ".join(getattr(part, "__name__", str(part)) for part in (step, *arguments))
        code = hashlib.sha256(
            ast.unparse(ast.parse(dedent(inspect.getsource(step)))).encode()
        ).hexdigest()
        if _recording_to:
            return _recorded_now(_recording_to[0], name, code[:12], lambda: step(*arguments))
        if self.route != "recorded":
            return step(*arguments)
        steps = read_versioned_json(RECORDING, LAB_FORMAT)["steps"]
        if name not in steps:
            raise CourseError(f'"{name}" was not recorded. To run it, set ROUTE to "cpu" or "gpu".')
        note = f"Not run now. This is what `{step.__name__}` gave with {self.model}."
        if steps[name]["code"] != code[:12]:
            self.is_current = False
            note += ' You have changed it since: to run yours, set `ROUTE` to "cpu" or "gpu".'
        display(captioned("", note))
        return steps[name]["result"]


def choose_lab(route: str | None) -> Lab:
    profile = current_profile()
    usual = "gpu" if profile.trains_pretrained else "recorded"
    route = "cpu" if _recording_to else one_of("route", route or usual, ("recorded", "cpu", "gpu"))
    if route != "recorded" and not profile.full_size:
        return Lab(route, pretrained_model(), {"steps": 1, "largest": 9}, tokens=3, steps=2)
    if route != "recorded" and not _recording_to:
        use_every_core()
    if route == "gpu":
        require_gpu('ROUTE is "gpu"')
        return Lab(route, pretrained_model(), {"steps": 6, "largest": 999}, tokens=256, steps=60)
    return Lab(route, SMALL_PRETRAINED_MODEL, {"steps": 1, "largest": 9}, tokens=24, steps=20)


def _recorded_now(path: Path, name: str, code: str, work: Callable[[], Any]) -> Any:
    steps = read_versioned_json(path, LAB_FORMAT)["steps"] if path.exists() else {}
    if steps.get(name, {}).get("code") != code:
        started = time.process_time()
        result = json.loads(json.dumps(work()))
        seconds = round(time.process_time() - started)
        steps[name] = {"code": code, "core_seconds": seconds, "result": result}
        header = {"format_version": LAB_FORMAT, "command": "course record lab_pretrained_grpo"}
        write_json(path, header | {"versions": library_versions(), "steps": steps})
    return steps[name]["result"]


def record_lab(out: Path = RECORDING.parent) -> Path:
    """Run the lab's own source on the CPU. Each finished step is kept, so it resumes."""
    unfinished = out / "steps.partial"
    _recording_to.append(unfinished)
    try:
        runpy.run_path(str(SOURCE))
    finally:
        _recording_to.clear()
    return unfinished.replace(out / RECORDING.name)
