"""A finished comparison: its runs, and the intervals that follow from them."""

import math
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from course.arena.comparison.runs import UNITS, Ground, Run
from course.arena.results import Score, mean_score
from course.arena.trials import OK
from course.errors import CourseError, look_up, one_of
from course.plumbing.files import library_versions, read_versioned_json, write_json

COMPARISON_FORMAT = 1
COMPARISON_FILE = "comparison.json"


@dataclass(frozen=True)
class Contender:
    status: str  # "ok", "does not apply", "failed" or "hung"
    reason: str = ""
    tuning: list[Run] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)  # On fresh seeds, at the chosen rate.
    source: str = ""  # The method's file, if it has one.

    @property
    def rate(self) -> float:
        return self.runs[0].rate

    @property
    def is_at_an_edge(self) -> bool:
        tried = [run.rate for run in self.tuning]
        return self.rate in (min(tried), max(tried))


@dataclass(frozen=True)
class Comparison:
    ground: Ground
    seeds: list[int]
    tuning_seeds: list[int]
    methods: dict[str, Contender]

    @property
    def finished(self) -> list[str]:
        return [name for name, method in self.methods.items() if method.status == OK]

    def only(self, *names: str) -> "Comparison":
        """These methods alone. With fewer pairs to guard, the intervals of leads are narrower."""
        for name in names:
            self.runs(name)
        return replace(self, methods={name: self.methods[name] for name in names})

    def runs(self, name: str) -> list[Run]:
        method = self.methods.get(name) or look_up("method of this comparison", name, self.methods)
        if not method.runs:
            raise CourseError(f"{name} has no runs. {method.reason}")
        return method.runs

    def budget(self, unit: str = "episodes") -> float:
        """In tokens, what the cheapest method spends on the budget of episodes."""
        if one_of("unit", unit, UNITS) == "episodes":
            return self.ground.budget
        return self.ground.budget * min(
            fmean(run.tokens[-1] / max(1, run.episodes[-1]) for run in self.runs(name))
            for name in self.finished
        )

    def areas(self, name: str, unit: str = "episodes") -> NDArray:
        budget, target = self.budget(unit), self.ground.target
        return np.array([run.mean_success(budget, unit, target) for run in self.runs(name)])

    def mean_success(self, name: str, unit: str = "episodes") -> Score:
        """Held-out success, capped at the target, averaged while the budget is spent."""
        return mean_score(self.areas(name, unit))

    def ranking(self, unit: str = "episodes") -> list[str]:
        return sorted(self.finished, key=lambda name: -self.areas(name, unit).mean())

    def lead(self, name: str, other: str, unit: str = "episodes") -> Score:
        """In mean success, paired by seed. All pairs' intervals hold together 19 times in 20."""
        pairs = max(1, math.comb(len(self.finished), 2))
        return mean_score(self.areas(name, unit) - self.areas(other, unit), 1 - 0.05 / pairs)

    def costs(self, name: str, unit: str = "episodes") -> NDArray:
        """To the target, and infinite for a run that did not get there."""
        return np.array([run.cost_to(self.ground.target, unit) for run in self.runs(name)])

    def cost(self, name: str, unit: str = "episodes") -> Score | None:
        """Their geometric mean. None if any run missed, since leaving it out would flatter."""
        return _geometric(np.log(self.costs(name, unit)))

    def cost_ratio(self, name: str, other: str, unit: str = "episodes") -> Score | None:
        """How many times as much `name` spends to reach the target."""
        with np.errstate(invalid="ignore"):
            return _geometric(np.log(self.costs(name, unit)) - np.log(self.costs(other, unit)))

    def collapses(self, name: str) -> int:
        return sum(run.collapsed for run in self.runs(name))


def _geometric(logarithms: NDArray) -> Score | None:
    return Score(*map(math.exp, mean_score(logarithms))) if np.isfinite(logarithms).all() else None


def save_comparison(comparison: Comparison, folder: Path) -> None:
    header = {"format_version": COMPARISON_FORMAT, "versions": library_versions()}
    content = asdict(comparison) | {"ground": comparison.ground.to_dict()}
    write_json(folder / COMPARISON_FILE, header | content)


def load_comparison(folder: str | Path) -> Comparison:
    if not (path := Path(folder, COMPARISON_FILE)).exists():
        raise CourseError(f"{folder} holds no comparison. Make one with `course compare`.")
    saved = read_versioned_json(path, COMPARISON_FORMAT)
    try:
        methods = {name: _contender(method) for name, method in saved["methods"].items()}
        ground = Ground.from_dict(saved["ground"])
        return Comparison(ground, saved["seeds"], saved["tuning_seeds"], methods)
    except (KeyError, TypeError) as error:
        raise CourseError(f"{path} is damaged ({error}). Use another --out.") from error


def _contender(saved: dict[str, Any]) -> Contender:
    tuning, runs = ([Run(**run) for run in saved[stage]] for stage in ("tuning", "runs"))
    return Contender(saved["status"], saved["reason"], tuning, runs, saved.get("source", ""))
