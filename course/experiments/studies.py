"""A recorded experiment: how it is declared, carried out, stored and read."""

import json
import platform
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from course.errors import CourseError, one_of
from course.experiments.pool import Pool
from course.experiments.runs import Point, Run
from course.experiments.workers import Job
from course.plumbing.files import DATA, library_versions, read_versioned_json, write_atomically
from course.training.defaults import as_stored

RECORDING_FORMAT = 1
RECORDED = DATA / "recorded"
FIVE_SEEDS = tuple(range(5))
TEN_SEEDS = tuple(range(10))
FRESH_SEEDS = tuple(range(100, 110))  # For a demonstration. None was used in designing it.


@dataclass(frozen=True)
class Arm:
    """One line of a study: a function that yields the points of a run, and what it is given."""

    label: str
    function: Callable[..., Iterable[Point]]  # It takes a seed, and then the options.
    options: dict[str, Any] = field(default_factory=dict)
    seeds: tuple[int, ...] = FIVE_SEEDS

    @property
    def config(self) -> dict[str, Any]:
        return as_stored({"function": self.function.__name__, "options": self.options})

    def points(self, seed: int) -> Iterable[Point]:
        return self.function(seed, **self.options)

    def job(self, seed: int) -> Job:
        key = json.dumps([self.config, seed])
        return Job(key, lambda _: Run.of(seed, self.points(seed)).curve, seed, self.label)


class Study:
    """`course record NAME` runs every arm on each of its seeds. If it is stopped, it resumes."""

    def __init__(self, *arms: Arm) -> None:
        self.arms = arms

    def record(self, name: str, out: Path = RECORDED, workers: int | None = None) -> Path:
        log = out / f"{name}.partial"
        out.mkdir(parents=True, exist_ok=True)
        with Pool(log, workers) as pool:
            pool.run([arm.job(seed) for arm in self.arms for seed in arm.seeds], name)
        if pool.stops:
            failures = {label: stop["reason"] for (label, _), stop in pool.stops.items()}
            raise CourseError(f"Nothing was recorded, because of these failures: {failures}")
        header = {
            "format_version": RECORDING_FORMAT,
            "command": f"course record {name}",
            "versions": library_versions(),
            "machine": f"{platform.system()} {platform.machine()}, one CPU thread for each run",
            "configs": {arm.label: arm.config for arm in self.arms},
        }
        runs = (
            {"label": arm.label, "seed": seed, "curve": pool.values[arm.job(seed).key]}
            for arm in self.arms
            for seed in arm.seeds
        )
        # One run to a line keeps the file small and its diffs readable.
        lines = ",\n".join(map(json.dumps, runs))
        write_atomically(
            out / f"{name}.json", f'{json.dumps(header)[:-1]}, "runs": [\n{lines}\n]}}\n'
        )
        log.unlink()
        return out / f"{name}.json"


@dataclass(frozen=True)
class Recording:
    command: str
    versions: dict[str, str]
    machine: str
    configs: dict[str, dict[str, Any]]  # Of each arm, by its label.
    by_label: dict[str, list[Run]]

    def runs(self, label: str) -> list[Run]:
        if label not in self.by_label:
            raise CourseError(
                f"No runs are labelled '{label}'. Choose from: {list(self.by_label)}."
            )
        return self.by_label[label]

    def curves(self, label: str, name: str) -> np.ndarray:
        """One row for each seed."""
        return np.array([run.curve[name] for run in self.runs(label)])

    def finals(self, label: str, name: str) -> np.ndarray:
        """Each seed's last value."""
        return self.curves(label, name)[:, -1]


def load_recording(study: str, folder: Path = RECORDED) -> Recording:
    known = sorted({path.stem for place in (RECORDED, folder) for path in place.glob("*.json")})
    path = folder / f"{one_of('study', study, known)}.json"
    if not path.exists():
        raise CourseError(f"{path} is missing. Rebuild it with: course record {study}")
    saved = read_versioned_json(path, RECORDING_FORMAT)
    by_label = defaultdict(list)
    for run in saved["runs"]:
        by_label[run["label"]].append(Run(run["seed"], run["curve"]))
    return Recording(
        saved["command"], saved["versions"], saved["machine"], saved["configs"], dict(by_label)
    )
