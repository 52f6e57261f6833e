"""The comparisons that ship with the course, and a short run of one's own to set beside them."""

import shutil
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from course.arena.comparison.results import (
    Comparison,
    load_comparison,
    measure_run,
    save_comparison,
)
from course.arena.comparison.runner import compare, plan
from course.arena.entries import Entry
from course.credit.method import Method
from course.errors import CourseError, one_of
from course.experiments.runs import Run
from course.experiments.studies import FRESH_SEEDS
from course.plumbing.files import DATA

COMPARISONS = DATA / "comparisons"
LIVE_SEED = 500  # Neither a tuning seed nor a reported one.
# Small batches leave the most room for better credit. A table's runs are cheap, so it has more.
SMALL_BATCHES: dict[str, Any] = {"prompts": 2, "group_size": 4}
FRESH: dict[str, Any] = {"first_seed": FRESH_SEEDS[0]}
FULL_BUDGET = FRESH | {"stop_at_target": False}  # For the core chapters.
ON_A_TABLE = SMALL_BATCHES | {"seeds": 20, "tuning_seeds": 6, "learning_rate": 0.4}


class ComparisonStudy:
    """A call of `compare`. `methods` gives each row's name, and its method or entry."""

    def __init__(self, task: str, methods: Mapping[str, str | Entry], **options: Any) -> None:
        self.task = task
        self.options: dict[str, Any] = {"stop_at_target": True} | options
        self.entries = [replace(Entry.of(method), name=name) for name, method in methods.items()]

    def plan(self) -> Comparison:
        return plan(self.entries, self.task, **self.options)

    def record(self, name: str, out: Path = COMPARISONS, workers: int | None = None) -> Path:
        unfinished = out / f"{name}.partial"
        found = compare(self.entries, self.task, unfinished, workers=workers, **self.options)
        if stopped := {n: method.reason for n, method in found.methods.items() if not method.runs}:
            raise CourseError(f"Nothing was recorded, because of these failures: {stopped}")
        (out / name).mkdir(exist_ok=True)
        save_comparison(found, out / name)
        shutil.rmtree(unfinished)
        return out / name


def recorded_comparison(study: str) -> Comparison:
    known = sorted(folder.name for folder in COMPARISONS.iterdir() if not folder.suffix)
    return load_comparison(COMPARISONS / one_of("comparison", study, known))


def live_run(
    comparison: Comparison, like: str, method: Method, episodes: int, seed: int = LIVE_SEED
) -> Run:
    """Train `method` at the rate that was tuned for the row `like`, for about so many episodes."""
    rate = comparison.runs(like)[0].rate
    return Run(seed, measure_run(comparison.setup, rate, seed, method, nullcontext, episodes), rate)
