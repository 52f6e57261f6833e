"""One run of a comparison: how it is made, and what is read from its curve."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from course.arena.entries import Entry
from course.arena.learning import total_tokens
from course.arena.referee import DoesNotApply, Timer
from course.credit import Method
from course.errors import CourseError
from course.training import evaluate, teaching_loop
from course.training.config import TABULAR_MODELS, RunConfig
from course.training.learner import Diverged, Learner

CHECKS = 16  # Of held-out success, closer together at the start, where a quick method needs them.
OVERDRAFT = 1.1
UNITS = ("episodes", "tokens")


@dataclass(frozen=True)
class Ground:
    """All that the runs of a comparison share. The method, rate and seed in `config` are unused."""

    config: RunConfig
    target: float
    problems_digest: str = ""  # Of the task's file, which might be edited between two sittings.

    @property
    def budget(self) -> int:
        """In episodes, since some methods sample more than one batch in a step."""
        return self.config.settings.steps * self.config.settings.batch_size

    def scores_by_rate(self, runs: Sequence["Run"]) -> dict[float, float]:
        """What tuning goes by: mean success for the same episodes."""
        scores = [(r.rate, r.mean_success(self.budget, "episodes", self.target)) for r in runs]
        return {rate: fmean(s for r, s in scores if r == rate) for rate, _ in scores}

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"config": self.config.to_dict()}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Ground":
        return replace(cls(**saved), config=RunConfig.from_dict(saved["config"]))


@dataclass(frozen=True)
class Run:
    rate: float
    seed: int
    success: list[float]  # On held-out problems, at each check.
    episodes: list[int]  # Spent by then.
    tokens: list[int]  # Written or read by then, by any model.

    def success_at(self, costs: NDArray, unit: str, target: float) -> NDArray:
        """A run ends at the target, so from there on it is held level."""
        return np.interp(costs, getattr(self, unit), self.success).clip(max=target)

    def mean_success(self, budget: float, unit: str, target: float) -> float:
        """Unlike the cost to the target, this is finite for a run that never gets there."""
        return float(self.success_at(np.linspace(0, budget, 2001), unit, target).mean())

    def cost_to(self, target: float, unit: str) -> float:
        if self.success[-1] < target:
            return math.inf
        return float(np.interp(target, self.success[-2:], getattr(self, unit)[-2:]))

    @property
    def collapsed(self) -> bool:
        """Whether it ended with under half of its best success, and at least 0.1 below that."""
        best = max(self.success)
        return self.success[-1] < min(best / 2, best - 0.1)


class RunRequest(NamedTuple):
    """What a worker is sent. Its result depends on nothing else but the method."""

    ground: Ground
    rate: float
    seed: int
    stop: float = math.inf  # In episodes, for a run that is to end before the budget does.

    @property
    def task(self) -> str:
        return self.ground.config.task

    @property
    def key(self) -> str:
        return f"{self.rate!r}/{self.seed}"  # A folder holds only one ground.

    def measure(self, method: Method, entry: Entry | None, timer: Timer) -> dict[str, list]:
        config, budget = self.ground.config, self.ground.budget
        if method.needs_float32 and config.model not in TABULAR_MODELS:
            config = replace(config, model_options=config.model_options | {"precision": "float32"})
        settings = replace(config.settings, learning_rate=self.rate, seed=self.seed, steps=budget)
        try:
            with timer():
                learner = replace(config, settings=settings).build(method)
        except CourseError as refusal:
            raise DoesNotApply(str(refusal)) from refusal

        def check() -> float:
            return round(evaluate(learner.task, learner.policy, config.eval_problems)["success"], 5)

        curve: dict[str, list] = {"success": [check()], "episodes": [0], "tokens": [0]}
        for due in (budget * (k / CHECKS) ** 2 for k in range(1, CHECKS + 1)):
            if curve["success"][-1] >= self.ground.target or learner.cost.episodes >= self.stop:
                break
            if learner.cost.episodes >= due:
                continue
            try:
                while learner.cost.episodes < min(due, self.stop) and learner.step < budget:
                    with timer():
                        teaching_loop(learner, lambda _: True)  # One step.
            except Diverged:  # It counts against the rate, as a collapse does.
                _add(curve, 0.0, learner)
                break
            # A step that costs far more than was left has not been paid for.
            is_paid_for = learner.cost.episodes <= OVERDRAFT * budget
            _add(curve, check() if is_paid_for else curve["success"][-1], learner)
        return curve


def _add(curve: dict[str, list], success: float, learner: Learner) -> None:
    curve["success"].append(success)
    curve["episodes"].append(learner.cost.episodes)
    curve["tokens"].append(total_tokens(learner.cost))
