"""The one loop that trains and evaluates, and the one record of what it measured."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from course.training.config import make_config
from course.training.evaluation import evaluate
from course.training.learner import Learner
from course.training.loop import teaching_loop

Point = dict[str, Any]
Timer = Callable[[], AbstractContextManager]  # What goes inside it must end in time.
HELD_OUT_PROBLEMS = 128


@dataclass(frozen=True)
class Run:
    """One seed of one experiment."""

    seed: int
    curve: dict[str, list[Any]]  # For each thing that was measured, its value at each point.
    rate: float = 0.0  # The learning rate, where that was tuned.

    @classmethod
    def of(cls, seed: int, points: Iterable[Point], rate: float = 0.0) -> "Run":
        """A point need not have every key."""
        curve = defaultdict(list)
        for point in points:
            for name, value in point.items():
                curve[name].append(round(value, 5) if isinstance(value, float) else value)
        return cls(seed, dict(curve), rate)

    @property
    def success(self) -> list[float]:
        """On held-out problems."""
        return self.curve["success"]

    @property
    def episodes(self) -> list[int]:
        return self.curve["episodes"]

    @property
    def tokens(self) -> list[int]:
        """Written or read so far, by any model."""
        return self.curve["tokens"]

    @property
    def collapsed(self) -> bool:
        """Whether it ended with under half of its best success, and at least 0.1 below that."""
        best = max(self.success)
        return self.success[-1] < min(best / 2, best - 0.1)

    def success_at(self, costs: NDArray, unit: str, target: float) -> NDArray:
        """Between the points that were measured, and capped at the target."""
        return np.interp(costs, self.curve[unit], self.success).clip(max=target)

    def mean_success(self, budget: float, unit: str, target: float) -> float:
        """The area under the curve. Unlike the cost to the target, it is finite for every run."""
        return float(self.success_at(np.linspace(0, budget, 2001), unit, target).mean())

    def cost_to(self, target: float, unit: str) -> float:
        """When it first reached the target."""
        for i, success in enumerate(self.success):
            if success >= target:
                around = slice(max(0, i - 1), i + 1)
                return float(np.interp(target, self.success[around], self.curve[unit][around]))
        return math.inf


def progress(learner: Learner) -> Point:
    return {"step": learner.step, "episodes": learner.cost.episodes, "tokens": learner.cost.tokens}


def held_out_success(learner: Learner, problems: int = HELD_OUT_PROBLEMS) -> Point:
    return {"success": evaluate(learner.task, learner.policy, problems)["success"]}


def train_and_evaluate(
    learner: Learner,
    measure: Callable[[Learner], Point],
    checks: Iterable[float],
    unit: str = "step",
    timer: Timer = nullcontext,
) -> Iterator[Point]:
    """Yield a point before training, and whenever the run's `unit` has reached the next check."""
    yield progress(learner) | measure(learner)
    for due in checks:
        if progress(learner)[unit] >= due:
            continue
        while progress(learner)[unit] < due and learner.step < learner.settings.steps:
            with timer():
                teaching_loop(learner, lambda _: True)  # One step.
        yield progress(learner) | measure(learner)


def watch(learner: Learner, every: int, metrics: Sequence[str] = ()) -> Iterator[Point]:
    """Evaluate every so many steps. Each point also has the recent means of these `metrics`."""

    def measure(learner: Learner) -> Point:
        found = evaluate(learner.task, learner.policy, HELD_OUT_PROBLEMS)
        lately = learner.history[-every:] or [found]
        means = {name: fmean(row[name] for row in lately) for name in metrics if name in lately[0]}
        return {"success": found["success"], **means}

    checks = range(every, learner.settings.steps + every, every)
    points = train_and_evaluate(learner, measure, checks)
    return (point for point in points if set(metrics) <= set(point))


def watched_run(
    seed: int, method: str, every: int, metrics: Sequence[str] = (), **options: Any
) -> Iterator[Point]:
    """`options` are those of `make_config`."""
    return watch(make_config(method, trainer="loop", seed=seed, **options).build(), every, metrics)
