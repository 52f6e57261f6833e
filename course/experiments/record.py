"""Run a study. Each finished run is saved at once, so an interrupted study resumes."""

import hashlib
import json
import multiprocessing
import os
import platform
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import torch
from tqdm import tqdm

from course.errors import require_whole
from course.experiments.arms import Arm, best_rate, run_once
from course.experiments.recorded import (
    RECORDED,
    RECORDING_FORMAT,
    RecordedRun,
)
from course.plumbing.files import library_versions, write_atomically, write_json
from course.plumbing.limits import MOST_WORKERS


class Measurement(Protocol):
    """Any part of a study that is not an `Arm`, and so has no rate to tune."""

    @property
    def seeds(self) -> Sequence[int]: ...

    def config(self, seed: int) -> dict[str, Any]: ...

    def record(self, seed: int) -> RecordedRun: ...


Study = Sequence[Arm | Measurement]
Job = tuple[Arm, str, float, int]  # The arm, the stage, the learning rate and the seed.


def _recall(identity: object, run: Callable[[], RecordedRun], folder: Path) -> RecordedRun:
    path = folder / f"{hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]}.json"
    if not path.exists():
        torch.set_num_threads(1)  # Whatever the number of workers, the numbers are the same.
        write_json(path, asdict(run()))
    return RecordedRun(**json.loads(path.read_bytes()))


def _run_or_recall(job: Job, folder: Path) -> RecordedRun:
    arm, _, rate, seed = job
    identity = [arm.label, arm.eval_every, arm.stop_at_target, arm.config(rate, seed).to_dict()]
    return _recall(identity, partial(run_once, *job), folder)


def _measure_or_recall(job: tuple[Measurement, int], folder: Path) -> RecordedRun:
    measurement, seed = job
    return _recall(measurement.config(seed), partial(measurement.record, seed), folder)


def _tune_and_run(arms: list[Arm], run_all: Callable[..., list[RecordedRun]]) -> list[RecordedRun]:
    tuned = [arm for arm in arms if len(arm.rates) > 1]
    jobs = [(a, "tuning", rate, seed) for a in tuned for rate in a.rates for seed in a.tuning_seeds]
    tuning = run_all(_run_or_recall, jobs, "tuning")
    rates = {arm.label: arm.rates[0] for arm in arms}
    rates |= {
        a.label: best_rate([run for run in tuning if run.label == a.label], a.tuned_by_area)
        for a in tuned
    }
    jobs = [(arm, "reported", rates[arm.label], seed) for arm in arms for seed in arm.seeds]
    return tuning + run_all(_run_or_recall, jobs, "reported seeds")


def record(study: str, parts: Study, out: Path = RECORDED, workers: int | None = None) -> Path:
    workers = (os.cpu_count() or 1) if workers is None else workers
    require_whole("workers", workers, 1, MOST_WORKERS)
    unfinished = out / f"{study}.partial"

    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:

        def run_all(work: Callable[..., RecordedRun], jobs: list, title: str) -> list[RecordedRun]:
            results = pool.map(work, jobs, [unfinished] * len(jobs))
            return list(tqdm(results, f"{study}: {title}", len(jobs), unit="run", disable=not jobs))

        runs = _tune_and_run([part for part in parts if isinstance(part, Arm)], run_all)
        others = [(p, seed) for p in parts if not isinstance(p, Arm) for seed in p.seeds]
        runs += run_all(_measure_or_recall, others, "fits")

    header = {
        "format_version": RECORDING_FORMAT,
        "command": f"course record {study}",
        "versions": library_versions(),
        "machine": f"{platform.system()} {platform.machine()}, one CPU thread for each run",
    }
    # One run to a line keeps the file small and its diffs readable.
    lines = ",\n".join(json.dumps(asdict(run)) for run in runs)
    path = out / f"{study}.json"
    write_atomically(path, f'{json.dumps(header)[:-1]}, "runs": [\n{lines}\n]}}\n')
    shutil.rmtree(unfinished)
    return path
