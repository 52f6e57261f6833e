"""Read the recorded studies that are not comparisons: fits, and runs that were watched."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from course.errors import CourseError, one_of
from course.plumbing.files import DATA, read_versioned_json

RECORDING_FORMAT = 1
RECORDED = DATA / "recorded"
REPORTED_SEEDS = (0, 1, 2, 3, 4)
FIRST_STEPS = 3
# Guessing the last digit succeeds one time in ten.
COLLAPSED_BELOW = 0.15


@dataclass(frozen=True)
class RecordedRun:
    label: str
    stage: str  # Always "reported".
    config: dict[str, Any]
    curve: dict[str, list[float]]  # The grades and the cost so far, at each evaluation.
    first_steps: list[dict[str, float]]  # Lets a test notice that the code has changed.

    @property
    def collapsed(self) -> bool:
        """Whether the run ended no better than guessing."""
        return self.curve["held_out_success"][-1] < COLLAPSED_BELOW


@dataclass(frozen=True)
class Recording:
    command: str
    versions: dict[str, str]
    machine: str
    all_runs: list[RecordedRun]

    def runs(self, label: str, stage: str = "reported") -> list[RecordedRun]:
        found = [run for run in self.all_runs if (run.label, run.stage) == (label, stage)]
        if not found:
            labels = sorted({run.label for run in self.all_runs if run.stage == stage})
            raise CourseError(f"No {stage} runs are labelled '{label}'. Choose from: {labels}.")
        return sorted(found, key=lambda run: run.config["settings"]["seed"])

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
    runs = [RecordedRun(**run) for run in saved["runs"]]
    return Recording(saved["command"], saved["versions"], saved["machine"], runs)
