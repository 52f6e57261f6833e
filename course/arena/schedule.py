"""Plan each entry's trials on the suite, and gather what they measured."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from course.arena.entries import Entry
from course.arena.grading import UNITS
from course.arena.pool import Pool
from course.arena.suite import EVENTS_BY_VERSION, Suite
from course.arena.trials import FAILED, HUNG, OK, Trial
from course.arena.tuning import chosen_rate, untried_rates

FIRST_TUNING_SEED = 100
AS_GOOD_AS_PERFECT = 0.001  # Or the sixth decimal would choose the highest rate.
DOUBLINGS = 4  # Either way. Further out a table learns nothing, or all in one update.


@dataclass
class Bout:
    """One entry on one task."""

    entry: Entry
    task: str
    suite: Suite
    tuned: dict[float, float] = field(default_factory=dict)  # Mean success, by rate.

    def __post_init__(self) -> None:
        self.effort = self.suite.effort(self.task)
        self.grid = EVENTS_BY_VERSION[self.suite.version][self.task].rates
        self.is_trained = self.entry.is_trained and self.effort.learning_seeds > 0

    def _trial(self, kind: str, seed: int, **more: Any) -> Trial:
        return Trial(kind, self.task, seed, version=self.suite.version, **more)

    def grading(self) -> list[Trial]:
        return [
            self._trial("grade", seed, strength=strength, batches=self.effort.batches)
            for strength in self.effort.strengths
            for seed in range(self.effort.seeds)
        ]

    def tuning(self, rate: float) -> list[Trial]:
        seeds = range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + self.effort.tuning_seeds)
        return [self._trial("tune", seed, rate=rate) for seed in seeds]

    def learning(self) -> list[Trial]:
        seeds = range(self.effort.learning_seeds if self.is_trained else 0)
        return [self._trial("learn", seed, rate=self.rate) for seed in seeds]

    @property
    def _shortfalls(self) -> dict[float, float]:
        return {rate: max(1 - success, AS_GOOD_AS_PERFECT) for rate, success in self.tuned.items()}

    def untried(self) -> list[float]:
        if not (self.is_trained and self.effort.tuning_seeds):
            return []
        if len(self.grid) > 1:
            return [rate for rate in self.grid if rate not in self.tuned]
        return untried_rates(self._shortfalls, self.grid[0], DOUBLINGS)

    @property
    def rate(self) -> float:
        if len(self.grid) > 1:
            return max(self.tuned, key=self.tuned.__getitem__)
        return chosen_rate(self._shortfalls, self.grid[0]) if self.tuned else self.grid[0]


class Schedule(Pool):
    """The suite's trials for each entry: grading, then tuning, and then learning."""

    def compete(self, entries: Sequence[Entry], tasks: Sequence[str], suite: Suite) -> dict:
        """Everything that was measured, by entry and task. docs/formats.md gives the layout."""
        # The tasks in text come last in the suite. They are slowest, so start with them.
        bouts = [Bout(entry, task, suite) for task in reversed(tasks) for entry in entries]
        self.run([(b.entry, trial) for b in bouts for trial in b.grading()], "grading")
        while rates := [(b, rate) for b in self._standing(bouts) for rate in b.untried()]:
            self.run([(b.entry, trial) for b, r in rates for trial in b.tuning(r)], "tuning")
            for bout, rate in rates:
                if self._standing([bout]):
                    runs = (self.value_of(bout.entry, trial) for trial in bout.tuning(rate))
                    bout.tuned[rate] = fmean(fmean(run["curves"]) for run in runs)
        self.run([(b.entry, t) for b in self._standing(bouts) for t in b.learning()], "learning")
        found = {(bout.entry.name, bout.task): self._gathered(bout) for bout in bouts}
        return {
            entry.name: {
                "fingerprint": self.fingerprints[entry.name],
                **({"source": entry.source} if entry.source else {}),
                "tasks": {task: found[entry.name, task] for task in tasks},
            }
            for entry in entries
        }

    def _standing(self, bouts: Sequence[Bout]) -> list[Bout]:
        return [bout for bout in bouts if not self.stop_of(bout.entry, bout.task)]

    def _gathered(self, bout: Bout) -> dict:
        if stop := self.stop_of(bout.entry, bout.task):
            return stop | ({"status": FAILED} if stop["status"] == HUNG else {})
        grades: dict[str, dict[str, list]] = {}
        for trial in bout.grading():
            for name, value in self.value_of(bout.entry, trial).items():
                grades.setdefault(trial.strength, {}).setdefault(name, []).append(value)
        unit = max((u for by_name in grades.values() for u in by_name.pop("unit")), key=UNITS.index)
        for by_name in grades.values():
            for score in ("sign", "rank"):
                by_unit = {u: by_name.pop(f"{score}_{u}") for u in UNITS}
                by_name |= {score: by_unit["step"], f"own_{score}": by_unit[unit]}
        found: dict[str, Any] = {"status": OK, "unit": unit, "grades": grades}
        if runs := [self.value_of(bout.entry, trial) for trial in bout.learning()]:
            found["learning"] = {
                "rate": bout.rate,
                "tuning": {str(rate): bout.tuned[rate] for rate in sorted(bout.tuned)},
                **{name: [run[name] for run in runs] for name in runs[0]},
            }
        return found
