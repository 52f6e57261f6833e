"""Run a study that has no rate to tune. Each finished run is saved at once, so it resumes."""

import hashlib
import json
import multiprocessing
import platform
import shutil
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import torch
from tqdm import tqdm

from course.errors import require_whole
from course.experiments.recorded import RECORDED, RECORDING_FORMAT, RecordedRun
from course.plumbing.files import library_versions, write_atomically, write_json
from course.plumbing.limits import MOST_WORKERS
from course.plumbing.processes import usable_cores


class Measurement(Protocol):
    """One part of such a study: a critic's fit, for instance, or a run that is watched."""

    @property
    def seeds(self) -> Sequence[int]: ...

    def config(self, seed: int) -> dict[str, Any]: ...

    def record(self, seed: int) -> RecordedRun: ...


def _measure_or_recall(job: tuple[Measurement, int], folder: Path) -> str:
    measurement, seed = job
    identity = hashlib.sha256(json.dumps(measurement.config(seed)).encode()).hexdigest()
    if not (path := folder / f"{identity[:16]}.json").exists():
        torch.set_num_threads(1)  # Whatever the number of workers, the numbers are the same.
        write_json(path, asdict(measurement.record(seed)))
    return json.dumps(json.loads(path.read_bytes()))


def record(
    study: str, parts: Sequence[Measurement], out: Path = RECORDED, workers: int | None = None
) -> Path:
    workers = usable_cores() if workers is None else workers
    require_whole("workers", workers, 1, MOST_WORKERS)
    unfinished = out / f"{study}.partial"
    jobs = [(part, seed) for part in parts for seed in part.seeds]
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        runs = pool.map(partial(_measure_or_recall, folder=unfinished), jobs)
        # One run to a line keeps the file small and its diffs readable.
        lines = ",\n".join(tqdm(runs, study, len(jobs), unit="run"))
    header = {
        "format_version": RECORDING_FORMAT,
        "command": f"course record {study}",
        "versions": library_versions(),
        "machine": f"{platform.system()} {platform.machine()}, one CPU thread for each run",
    }
    path = out / f"{study}.json"
    write_atomically(path, f'{json.dumps(header)[:-1]}, "runs": [\n{lines}\n]}}\n')
    shutil.rmtree(unfinished)
    return path
