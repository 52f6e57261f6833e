"""A comparison: its set-up, its runs, and the intervals that follow from them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from course.credit.method import Method
from course.credit.traits import traits_of
from course.errors import CourseError, DoesNotApply, look_up, one_of
from course.experiments.intervals import Score, mean_score
from course.experiments.runs import (
    Point,
    Run,
    Timer,
    held_out_success,
    progress,
    train_and_evaluate,
)
from course.experiments.workers import OK
from course.plumbing.files import library_versions, read_versioned_json, write_json
from course.training.config import TABULAR_MODELS, RunConfig
from course.training.learner import Diverged

CHECKS = 16  # Of held-out success, closer together at the start, where a quick method needs them.
OVERDRAFT = 1.1
UNITS = ("episodes", "tokens")


@dataclass(frozen=True)
class Setup:
    """All that the runs of a comparison share. The method, rate and seed in `config` are unused."""

    config: RunConfig
    target: float
    problems_digest: str = ""  # Of the task's file, which might be edited between two sittings.
    stops_at_target: bool = False  # It saves time, but hides where a method settles.

    @property
    def cap(self) -> float:
        """Success above this is not measured, and so counts for nothing."""
        return self.target if self.stops_at_target else 1.0

    @property
    def budget(self) -> int:
        """In episodes, since some methods sample more than one batch in a step."""
        return self.config.settings.steps * self.config.settings.batch_size

    def scores_by_rate(self, runs: Sequence[Run]) -> dict[float, float]:
        """What tuning goes by: mean success for the same episodes."""
        scores = [(r.rate, r.mean_success(self.budget, "episodes", self.cap)) for r in runs]
        return {rate: fmean(s for r, s in scores if r == rate) for rate, _ in scores}

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"config": self.config.to_dict()}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Setup":
        saved = {"stops_at_target": True} | saved  # As every run of the second edition did.
        return replace(cls(**saved), config=RunConfig.from_dict(saved["config"]))


def measure_run(
    setup: Setup, rate: float, seed: int, method: Method, timer: Timer, stop: float = math.inf
) -> dict[str, list]:
    """The run's curve. With `stop`, it ends after so many episodes, before the budget does."""
    config = setup.config
    budget = setup.budget
    if traits_of(method).needs_float32 and config.model not in TABULAR_MODELS:
        config = replace(config, model_options=config.model_options | {"precision": "float32"})
    settings = replace(config.settings, learning_rate=rate, seed=seed, steps=budget)
    try:
        with timer():
            learner = replace(config, settings=settings).build(method)
    except CourseError as refusal:
        raise DoesNotApply(str(refusal)) from refusal

    checks = (min(stop, budget * (k / CHECKS) ** 2) for k in range(1, CHECKS + 1))
    measure = partial(held_out_success, problems=config.eval_problems)
    points: list[Point] = []
    try:
        for point in train_and_evaluate(learner, measure, checks, "episodes", timer):
            if point["episodes"] > OVERDRAFT * budget:  # That step has not been paid for.
                point["success"] = points[-1]["success"]
            points.append(point)
            if setup.stops_at_target and point["success"] >= setup.target:
                break
    except Diverged:  # It counts against the learning rate, as a collapse does.
        points.append(progress(learner) | {"success": 0.0})
    curve = Run.of(seed, points).curve
    return {name: curve[name] for name in ("success", *UNITS)}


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
    setup: Setup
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
            return self.setup.budget
        return self.setup.budget * min(
            fmean(run.tokens[-1] / max(1, run.episodes[-1]) for run in self.runs(name))
            for name in self.finished
        )

    def areas(self, name: str, unit: str = "episodes") -> NDArray:
        budget = self.budget(unit)
        return np.array([run.mean_success(budget, unit, self.setup.cap) for run in self.runs(name)])

    def mean_success(self, name: str, unit: str = "episodes") -> Score:
        """Held-out success, averaged while the budget is spent."""
        return mean_score(self.areas(name, unit))

    def ranking(self, unit: str = "episodes") -> list[str]:
        return sorted(self.finished, key=lambda name: -self.areas(name, unit).mean())

    def lead(self, name: str, other: str, unit: str = "episodes") -> Score:
        """The difference in mean success, paired by seed.

        All pairs' intervals hold together 19 times in 20. Each end allows for the luck of tuning.
        """
        pairs = max(1, math.comb(len(self.finished), 2))
        gaps = self.areas(name, unit) - self.areas(other, unit)
        value, low, high = mean_score(gaps, 1 - 0.05 / pairs)
        below = math.hypot(value - low, self.regret(other, unit))
        above = math.hypot(high - value, self.regret(name, unit))
        return Score(value, value - below, value + above)

    def gain(self, name: str, other: str, unit: str = "episodes") -> Score:
        """`lead`, for a pair that was chosen beforehand. The other methods do not widen it."""
        return self.only(name, other).lead(name, other, unit)

    def regret(self, name: str, unit: str = "episodes") -> float:
        """How much better a neighbouring learning rate might truly be, 19 times in 20."""
        method = self.methods[name]
        budget = self.budget(unit)
        by_rate = defaultdict(list)
        for run in method.tuning + method.runs:
            by_rate[run.rate].append(run.mean_success(budget, unit, self.setup.cap))
        chosen = by_rate[method.rate]
        regrets = [0.0]
        for rate in (method.rate / 2, method.rate * 2):
            if others := by_rate.get(rate):
                error = np.std(chosen, ddof=1) * math.sqrt(1 / len(others) + 1 / len(chosen))
                regrets.append(fmean(others) - fmean(chosen) + 1.645 * error)
        return max(regrets)

    def costs(self, name: str, unit: str = "episodes") -> NDArray:
        """To the target, and infinite for a run that did not get there."""
        return np.array([run.cost_to(self.setup.target, unit) for run in self.runs(name)])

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
    header: dict[str, Any] = {"format_version": COMPARISON_FORMAT, "versions": library_versions()}
    content = asdict(comparison)
    del content["setup"]
    for method in content["methods"].values():
        for run in method["tuning"] + method["runs"]:
            run |= run.pop("curve")
    header["ground"] = comparison.setup.to_dict()
    write_json(folder / COMPARISON_FILE, header | content)


def load_comparison(folder: str | Path) -> Comparison:
    if not (path := Path(folder, COMPARISON_FILE)).exists():
        raise CourseError(f"{folder} holds no comparison. Make one with `course compare`.")
    saved = read_versioned_json(path, COMPARISON_FORMAT)
    try:
        methods = {name: _contender(method) for name, method in saved["methods"].items()}
        setup = Setup.from_dict(saved["ground"])
        return Comparison(setup, saved["seeds"], saved["tuning_seeds"], methods)
    except (KeyError, TypeError) as error:
        raise CourseError(f"{path} is damaged ({error}). Use another --out.") from error


def _contender(saved: dict[str, Any]) -> Contender:
    def run(saved: dict[str, Any]) -> Run:
        return Run(saved["seed"], {k: saved[k] for k in ("success", *UNITS)}, saved["rate"])

    tuning, runs = ([*map(run, saved[stage])] for stage in ("tuning", "runs"))
    return Contender(saved["status"], saved["reason"], tuning, runs, saved.get("source", ""))
