"""Plan each entry's trials on the suite, and gather what they measured."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from course.arena.entries import Entry
from course.arena.grading import UNITS
from course.arena.pool import Pool
from course.arena.suite import ALL_EVENTS, Effort, Suite
from course.arena.trials import FAILED, HUNG, OK, Trial

FIRST_TUNING_SEED = 100


class Schedule(Pool):
    """The suite's trials for each entry: grading and tuning first, and then learning."""

    def compete(self, entries: Sequence[Entry], tasks: Sequence[str], suite: Suite) -> dict:
        """Everything that was measured, by entry and task. docs/formats.md gives the layout."""
        # The tasks in text come last in the suite. They are slowest, so start with them.
        bouts = [(e, task, suite.effort(task)) for task in reversed(tasks) for e in entries]
        first = [
            (entry, trial)
            for entry, task, effort in bouts
            for trial in (*_grading(task, effort), *_tuning(entry, task, effort))
        ]
        self.run(first, "grading and tuning")
        rates = {(e.name, task): self._best_rate(e, task, effort) for e, task, effort in bouts}
        second = [
            (entry, Trial("learn", task, seed, rate=rate))
            for entry, task, effort in bouts
            if (rate := rates[entry.name, task])
            for seed in range(effort.learning_seeds)
        ]
        self.run(second, "learning")
        return {
            entry.name: {
                "fingerprint": self.fingerprints[entry.name],
                "tasks": {
                    task: self._gathered(entry, task, suite.effort(task), rates[entry.name, task])
                    for task in tasks
                },
            }
            for entry in entries
        }

    def _tuned(self, entry: Entry, task: str, effort: Effort) -> dict[float, float]:
        scores: dict[float, list[float]] = {}
        for trial in _tuning(entry, task, effort):
            scores.setdefault(trial.rate, []).extend(self.value_of(entry, trial))
        return {rate: fmean(found) for rate, found in scores.items()}

    def _best_rate(self, entry: Entry, task: str, effort: Effort) -> float | None:
        """A tie goes to the lower rate. None if the entry is not to be trained."""
        scores = {} if self.stop_of(entry, task) else self._tuned(entry, task, effort)
        return max(scores, key=scores.__getitem__, default=None)

    def _gathered(self, entry: Entry, task: str, effort: Effort, rate: float | None) -> dict:
        if stop := self.stop_of(entry, task):
            return stop | ({"status": FAILED} if stop["status"] == HUNG else {})
        grades: dict[str, dict[str, list]] = {}
        for trial in _grading(task, effort):
            for name, value in self.value_of(entry, trial).items():
                grades.setdefault(trial.strength, {}).setdefault(name, []).append(value)
        unit = max((u for by_name in grades.values() for u in by_name.pop("unit")), key=UNITS.index)
        for by_name in grades.values():
            for score in ("sign", "rank"):
                by_unit = {u: by_name.pop(f"{score}_{u}") for u in UNITS}
                by_name |= {score: by_unit["step"], f"own_{score}": by_unit[unit]}
        found: dict[str, Any] = {"status": OK, "unit": unit, "grades": grades}
        if rate is not None:
            trials = (
                Trial("learn", task, seed, rate=rate) for seed in range(effort.learning_seeds)
            )
            found["learning"] = {
                "rate": rate,
                "tuning": {str(r): score for r, score in self._tuned(entry, task, effort).items()},
                "curves": [self.value_of(entry, trial) for trial in trials],
            }
        return found


def _grading(task: str, effort: Effort) -> list[Trial]:
    return [
        Trial("grade", task, seed, strength, effort.batches)
        for strength in effort.strengths
        for seed in range(effort.seeds)
    ]


def _tuning(entry: Entry, task: str, effort: Effort) -> list[Trial]:
    seeds = range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + effort.tuning_seeds)
    rates = () if entry.is_control else ALL_EVENTS[task].rates
    return [Trial("tune", task, seed, rate=rate) for rate in rates for seed in seeds]
