"""One arm of a recorded study: a method in a setting, its runs, and the choice of its rate."""

import math
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from course.experiments.recorded import (
    FIRST_STEPS,
    TARGET_SUCCESS,
    RecordedRun,
)
from course.training import Metrics, evaluate
from course.training.config import RunConfig, make_config

TUNING_SEEDS = (100, 101)
REPORTED_SEEDS = (0, 1, 2, 3, 4)


@dataclass(frozen=True)
class Arm:
    """One method in one setting. It is tuned over `rates`, then run on the reported seeds."""

    label: str
    method: str
    rates: tuple[float, ...]
    options: dict[str, Any] = field(default_factory=dict)  # For `make_config`.
    eval_every: int = 10
    stop_at_target: bool = True
    watched: tuple[str, ...] = ()  # Training metrics to record too, averaged between evaluations.
    seeds: tuple[int, ...] = REPORTED_SEEDS
    tuning_seeds: tuple[int, ...] = TUNING_SEEDS
    tuned_by_area: bool = False  # By mean success over the run, and not by the cost to the target.

    def config(self, rate: float, seed: int) -> RunConfig:
        return make_config(
            self.method,
            trainer="loop",
            eval_problems=128,
            learning_rate=rate,
            seed=seed,
            **self.options,
        )


_CURVE = ("step", "held_out_success", "episodes", "generated_tokens", "scored_tokens")
_FINGERPRINT = ("reward", "generated_tokens", "grad_norm")


def run_once(arm: Arm, stage: str, rate: float, seed: int) -> RecordedRun:
    config = arm.config(rate, seed)
    learner = config.build()
    points: list[Metrics] = []

    def measure(metrics: Metrics) -> bool:
        if metrics["step"] % arm.eval_every:
            return False
        success = evaluate(learner.task, learner.policy, config.eval_problems)["success"]
        points.append(metrics | {"held_out_success": round(success, 4)})
        return arm.stop_at_target and success >= TARGET_SUCCESS

    measure(dict.fromkeys(_CURVE, 0))
    history = config.train(learner, measure)
    curve = {name: [point[name] for point in points] for name in _CURVE}
    for name in arm.watched:
        spells = [history[max(0, s - arm.eval_every) : max(1, s)] for s in map(int, curve["step"])]
        curve[name] = [round(fmean(row[name] for row in spell), 4) for spell in spells]
    return RecordedRun(
        label=arm.label,
        stage=stage,
        config=config.to_dict(),
        curve=curve,
        first_steps=[{name: row[name] for name in _FINGERPRINT} for row in history[:FIRST_STEPS]],
    )


def best_rate(tuning_runs: list[RecordedRun], by_area: bool = False) -> float:
    """The rate with the fewest misses, then the fewest episodes, then the best final success."""

    def score(rate: float) -> tuple[float, ...]:
        runs = [run for run in tuning_runs if run.learning_rate == rate]
        if by_area:
            return (-sum(r.mean_success(r.config["settings"]["steps"], "step") for r in runs),)
        costs = [run.cost_to_target() for run in runs]
        final = sum(run.curve["held_out_success"][-1] for run in runs)
        return sum(map(math.isinf, costs)), sum(filter(math.isfinite, costs)), -final

    return min(sorted({run.learning_rate for run in tuning_runs}), key=score)
