"""Read recorded runs and reduce them to the figures that chapters quote."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from course.errors import CourseError, one_of
from course.plumbing.files import DATA, read_versioned_json

RECORDING_FORMAT = 1
RECORDED = DATA / "recorded"
TARGET_SUCCESS = 0.8  # On held-out problems. Fixed before any run.
FIRST_STEPS = 3
# Guessing the last digit succeeds one time in ten.
COLLAPSED_BELOW = 0.15


@dataclass(frozen=True)
class RecordedRun:
    label: str
    stage: str  # "tuning" or "reported"
    config: dict[str, Any]
    curve: dict[str, list[float]]  # The grades and the cost so far, at each evaluation.
    first_steps: list[dict[str, float]]  # Lets a test notice that the code has changed.

    @property
    def learning_rate(self) -> float:
        return self.config["settings"].get("learning_rate")

    @property
    def collapsed(self) -> bool:
        """Whether the run ended no better than guessing."""
        return self.curve["held_out_success"][-1] < COLLAPSED_BELOW

    def cost_to_target(self, unit: str = "episodes") -> float:
        """The cost at which held-out success first crosses the target, or infinity."""
        success, cost = self.curve["held_out_success"], self.curve[unit]
        for i, reached in enumerate(success):
            if reached >= TARGET_SUCCESS:
                crossing = slice(max(0, i - 1), i + 1)
                return float(np.interp(TARGET_SUCCESS, success[crossing], cost[crossing]))
        return math.inf

    def mean_success(self, budget: float, unit: str = "episodes") -> float:
        """Held-out success, capped at the target, averaged while the cost runs from 0 to `budget`.

        Unlike the cost to the target, this is finite for a run that never gets there.
        """
        success = np.interp(
            np.linspace(0, budget, 1001), self.curve[unit], self.curve["held_out_success"]
        )
        return float(success.clip(max=TARGET_SUCCESS).mean())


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
        return sorted(
            found, key=lambda run: (run.learning_rate or 0, run.config["settings"]["seed"])
        )

    def curves(self, label: str, name: str) -> np.ndarray:
        """One row for each seed."""
        return np.array([run.curve[name] for run in self.runs(label)])

    def costs_to_target(self, label: str, unit: str = "episodes") -> list[float]:
        return [run.cost_to_target(unit) for run in self.runs(label)]


def load_recording(study: str, folder: Path = RECORDED) -> Recording:
    known = sorted({path.stem for place in (RECORDED, folder) for path in place.glob("*.json")})
    path = folder / f"{one_of('study', study, known)}.json"
    if not path.exists():
        raise CourseError(f"{path} is missing. Rebuild it with: course record {study}")
    saved = read_versioned_json(path, RECORDING_FORMAT)
    runs = [RecordedRun(**run) for run in saved["runs"]]
    return Recording(saved["command"], saved["versions"], saved["machine"], runs)
