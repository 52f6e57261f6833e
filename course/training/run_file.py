"""A run's description in run.json, and whether a command asks for that same run."""

import hashlib
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from course.errors import CourseError
from course.plumbing.files import (
    holds_other_files,
    read_versioned_json,
    write_atomically,
    write_json,
)
from course.plumbing.spreadsheets import read_bytes
from course.training.config import RunConfig
from course.training.defaults import PLACES, spelled_out
from course.training.migrations import RUN_FORMAT, migrated

PROBLEMS_COPY = "problem_file"
# These may differ from one sitting to the next.
_FREE = ("model_options.device", "trl_options.report_to")
_PATHS = ("model", *(f"task_options.{name}" for name in PLACES))


@dataclass
class RunFile:
    folder: Path
    config: RunConfig  # With its defaults spelled out.
    asked: list[str]  # The keys of `config.flattened()` that the user chose.
    facts: dict[str, Any] = field(default_factory=dict)  # The rest of the file.
    problems: bytes | None = None  # A problem file that is yet to be copied.

    @classmethod
    def read(cls, folder: Path) -> "RunFile":
        path = folder / "run.json"
        facts = read_versioned_json(path, RUN_FORMAT)
        try:
            facts = migrated(facts, folder.resolve())
            config = RunConfig.from_dict(facts.pop("config"))
            asked = [*facts.pop("asked")]
            model = _after_a_move(config.model, facts.pop("folder"), folder)
        except (KeyError, TypeError) as error:
            raise CourseError(f"{path} is damaged ({error}). Use another --out.") from error
        return cls(folder, replace(config, model=model), asked, facts)

    def write(self) -> None:
        if self.problems is not None:
            write_atomically(self.folder / PROBLEMS_COPY, self.problems)
            self.problems = None
        own = {"format_version": RUN_FORMAT, "config": self.config.to_dict(), "asked": self.asked}
        write_json(
            self.folder / "run.json", self.facts | own | {"folder": str(self.folder.resolve())}
        )

    @property
    def runnable(self) -> RunConfig:
        """The configuration, reading from the run's own copy of a problem file."""
        copy = self.folder / PROBLEMS_COPY
        if self.problems is not None or "problems_digest" not in self.facts or not copy.exists():
            return self.config
        return replace(self.config, task_options=self.config.task_options | {"path": str(copy)})


def run_for(request: RunConfig, out: Path) -> RunFile:
    """A new run, or the one in `out` if it is the one asked for. Nothing is written."""
    if out.exists() and not out.is_dir():
        raise CourseError(f"{out} is a file. Give --out a folder.")
    wanted = spelled_out(request)
    if (out / "run.json").exists():
        run = _continued(RunFile.read(out), wanted, request.asked())
    else:
        # These are left by a run that was killed in its first moments.
        begun = ["logs", PROBLEMS_COPY, f"{PROBLEMS_COPY}.partial"] * (out / ".lock").exists()
        if holds_other_files(out, ["run.json.partial", *begun]):
            raise CourseError(f"{out} holds other files. Give --out a new or empty folder.")
        settings = replace(wanted.settings, warm_up_apart=True)
        run = RunFile(out, replace(wanted, settings=settings), request.asked())
    if run.config.task == "file" and (path := wanted.task_options["path"]):
        _require_same_problems(run, Path(path))
    return run


def _continued(run: RunFile, wanted: RunConfig, asked: list[str]) -> RunFile:
    """What the user chose, then or now, must agree. Every default stays as the run began."""
    saved = run.config.flattened()
    now = wanted.flattened()
    free = {*_FREE, "steps", *["task_options.path"] * ("problems_digest" in run.facts)}
    chosen = [key for key in dict.fromkeys([*asked, *run.asked]) if key not in free]
    if differing := [key for key in chosen if not _agree(key, saved.get(key), now.get(key))]:
        named = [key for key in differing if key in ("method", "task")] or differing
        changes = (
            f"{key.replace('_options.', ' option ')} is {saved.get(key)!r}, not {now.get(key)!r}"
            for key in named
        )
        raise CourseError(
            f"{run.folder} holds another run: its {'; its '.join(changes)}. "
            "Choose another --out, or repeat that run's options to resume it."
        )
    run.asked = list(dict.fromkeys([*run.asked, *{"steps"} & {*asked}]))
    changing = (*_FREE, *{"steps"} & {*run.asked})
    kept = {key: value for key, value in saved.items() if key not in changing}
    run.config = RunConfig.unflattened(kept | {key: now[key] for key in changing if key in now})
    return run


def _agree(key: str, saved: Any, now: Any) -> bool:
    """A relative path that leads nowhere from here still names the run's own."""
    is_path = key in _PATHS and saved and now and Path(saved).is_absolute()
    return saved == now or bool(is_path and not Path(now).exists() and Path(saved).match(now))


def _require_same_problems(run: RunFile, given: Path) -> None:
    known = Path(run.config.task_options["path"])
    copy = run.folder / PROBLEMS_COPY
    if not given.exists() and given.name == known.name:
        given = copy if copy.exists() else known
    content = read_bytes(given)
    digest = hashlib.sha256(content).hexdigest()
    if run.facts.setdefault("problems_digest", digest) != digest:
        raise CourseError(
            f"{given} is not what it was when the run in {run.folder} began. Choose another --out "
            f"to train on it, or resume on the run's own copy with --task-option path={copy}"
        )
    run.problems = None if copy.exists() and (run.folder / "run.json").exists() else content


def _after_a_move(model: str, old_folder: str, folder: Path) -> str:
    """A model's folder that has gone may have been moved along with the run."""
    if not Path(model).is_absolute() or Path(model).exists():
        return model
    beside = (folder / os.path.relpath(model, old_folder)).resolve()
    return str(beside) if beside.exists() else model
