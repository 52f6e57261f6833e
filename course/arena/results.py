"""What the arena measured, seed by seed, and the scores and intervals that follow from it."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from course.arena.entries import YARDSTICKS
from course.arena.suite import ALL_BENCHMARKS, SUITE_VERSION, TABLES
from course.arena.tasks import ARENA_DATA
from course.credit import CORE_METHODS
from course.errors import CourseError, one_of
from course.experiments.intervals import Score, mean_score
from course.experiments.workers import FAILED, OK
from course.plumbing.files import library_versions, read_versioned_json, write_atomically

RESULTS_FORMAT = 1
RESULTS_FILE = "results.json"
ALL_TABLES = "tables"  # Stands for the mean over the tabular tasks.
SMALLEST_GAP = 0.01  # In success. If the gap may be less, a share of it could be anything.

# Each score, and the range to which its interval is cut.
SCORES = {
    "sign": (0, 1),
    "rank": (-1, 1),
    "own_sign": (0, 1),
    "own_rank": (-1, 1),
    "decisive": (0, 1),
    "cosine": (-1, 1),
    "expected_cosine": (-1, 1),
    "bias": (-1, 1),
    "variance": (0, math.inf),
    "cost": (0, math.inf),
    "setup_cost": (0, math.inf),
    "success": (0, 1),
    "gap_closed": (-math.inf, math.inf),
    "success_by_tokens": (0, 1),
    "one_off_cost": (0, math.inf),
}


@dataclass(frozen=True, repr=False)
class Results:
    suite: str
    entries: Mapping[str, Any]  # See docs/formats.md.
    suite_version: int = SUITE_VERSION

    def __repr__(self) -> str:
        return f"<Arena results of {', '.join(self.entries)} on the {self.suite} suite>"

    @property
    def tasks(self) -> list[str]:
        return [
            task
            for task in ALL_BENCHMARKS
            if any(task in e["tasks"] for e in self.entries.values())
        ]

    @property
    def failures(self) -> dict[tuple[str, str], str]:
        """The cause of each failure, by estimator and task."""
        return {
            (name, task): measured["reason"]
            for name, entry in self.entries.items()
            for task, measured in entry["tasks"].items()
            if measured["status"] == FAILED
        }

    def status(self, estimator: str, task: str) -> tuple[str, str]:
        """ "ok", "failed", "does not apply" or "not run", with the reason."""
        stopped = (
            measured for measured in self._by_task(estimator, task) if measured["status"] != OK
        )
        measured = next(stopped, {"status": OK})
        return measured["status"], measured.get("reason", "")

    def unit(self, estimator: str, task: str) -> str:
        """The coarsest unit within which its credit never varied."""
        return " or ".join(
            dict.fromkeys(measured["unit"] for measured in self._by_task(estimator, task))
        )

    def strengths(self, estimator: str, task: str) -> list[str]:
        return list(self._by_task(estimator, task)[0].get("grades", ()))

    def score(self, estimator: str, task: str, name: str, strength: str | None = None) -> Score:
        found = self.scores(estimator, task, strength).get(one_of("score", name, SCORES))
        if found is None:
            reason = self.status(estimator, task)[1] or "It was not measured, or is not defined."
            raise CourseError(f"{estimator} has no {name} on {task}. {reason}")
        return found

    def scores(self, estimator: str, task: str, strength: str | None = None) -> dict[str, Score]:
        """Every score that is defined: a mean over the policies, unless `strength` names one."""
        if not self.status(estimator, task)[0] == self.status("grpo", task)[0] == OK:
            return {}
        strengths = self.strengths(estimator, task)
        chosen = [one_of("strength", strength, strengths)] if strength else strengths
        pairs = zip(self._by_task(estimator, task), self._by_task("grpo", task), strict=True)
        found = _graded([(a["grades"][s], b["grades"][s]) for a, b in pairs for s in chosen])
        if strength is None:
            found |= self._learned(estimator, task)
        return {
            name: Score(score.value, max(score.low, least), min(score.high, most))
            for name, (least, most) in SCORES.items()
            if (score := found.get(name)) and math.isfinite(score.value)
        }

    @property
    def budgets(self) -> tuple[str, ...]:
        """What is held equal in learning. The first is the one behind the score `success`."""
        return ("tokens",) if self.suite_version == 1 else ("episodes", "tokens")

    def successes(self, estimator: str, task: str, budget: str | None = None) -> NDArray | None:
        """For each seed, the mean success while the budget was spent."""
        by_task, budget = self._by_task(estimator, task), budget or self.budgets[0]
        is_first = one_of("budget", budget, self.budgets) == self.budgets[0]
        if not all("learning" in measured for measured in by_task):
            return None
        curves = [
            measured["learning"]["curves" if is_first else "curves_by_tokens"]
            for measured in by_task
        ]
        return np.mean(curves, axis=(0, 2))

    def lead(self, estimator: str, other: str, task: str, budget: str | None = None) -> Score:
        """How much higher its mean success is than the other's, paired by seed."""
        own, others = (self.successes(name, task, budget) for name in (estimator, other))
        if own is None or others is None:
            raise CourseError(f"{estimator} and {other} were not both trained on {task}.")
        return mean_score(own - others)

    def _learned(self, estimator: str, task: str) -> dict[str, Score]:
        own, grpo, oracle = (self.successes(name, task) for name in (estimator, "grpo", "oracle"))
        if own is None:
            return {}
        found = {"success": mean_score(own)}
        if grpo is not None and oracle is not None and mean_score(oracle - grpo).low > SMALLEST_GAP:
            found["gap_closed"] = ratio_of_means(own - grpo, oracle - grpo)
        by_tokens = self.successes(estimator, task, "tokens")
        if "episodes" in self.budgets and by_tokens is not None:
            found["success_by_tokens"] = mean_score(by_tokens)
            found["one_off_cost"] = mean_score(self._one_off_shares(estimator, task))
        return found

    def _one_off_shares(self, estimator: str, task: str) -> NDArray:
        """For each seed, as a multiple of the budget of tokens."""
        tasks = TABLES if task == ALL_TABLES else [task]
        paid = [
            measured["learning"]["one_off_tokens"] for measured in self._by_task(estimator, task)
        ]
        return (np.array(paid) / [[ALL_BENCHMARKS[name].tokens] for name in tasks]).mean(axis=0)

    def _by_task(self, estimator: str, task: str) -> list[dict[str, Any]]:
        if estimator not in self.entries:
            raise CourseError(f"Nothing is named '{estimator}'. Choose from {list(self.entries)}.")
        task = one_of("task", task, [*ALL_BENCHMARKS, ALL_TABLES])
        tasks, by_task = TABLES if task == ALL_TABLES else [task], self.entries[estimator]["tasks"]
        return [by_task.get(name, {"status": "not run"}) for name in tasks]


def ratio_of_means(tops: NDArray, bottoms: NDArray) -> Score:
    """Fieller's interval: every r for which a t-test accepts that top - r * bottom has mean 0."""
    seeds, means = len(tops), np.array([tops.mean(), bottoms.mean()])
    margin = stats.t.ppf(0.975, seeds - 1) ** 2 * np.cov(tops, bottoms) / seeds
    (top, both), (_, bottom) = np.outer(means, means) - margin
    reach = math.sqrt(max(both**2 - top * bottom, 0))
    return Score(
        *map(float, (means[0] / means[1], (both - reach) / bottom, (both + reach) / bottom))
    )


def _means_leaving_one_out(samples: list[float | None]) -> NDArray:
    """The mean over all seeds, and then without each in turn. A missing value is skipped."""
    values = np.array(samples, dtype=float)
    kept = np.vstack([np.ones(len(values)), 1 - np.eye(len(values))]) * ~np.isnan(values)
    return kept @ np.nan_to_num(values) / kept.sum(axis=1)


def _jackknife(estimates: NDArray) -> Score:
    """For a plain mean this is Student's interval. It also serves for ratios."""
    value, seeds = float(estimates[0]), len(estimates) - 1
    half_width = float(stats.t.ppf(0.975, seeds - 1) * np.sqrt((seeds - 1) * estimates[1:].var()))
    return Score(value, value - half_width, value + half_width)


@np.errstate(divide="ignore", invalid="ignore")
def _graded(cases: list[tuple[dict, dict]]) -> dict[str, Score]:
    """From each task and policy's grades, beside GRPO's, to their mean scores."""
    rows = []
    for own, grpo in cases:
        means = {name: _means_leaving_one_out(values) for name, values in own.items()}
        energy, plain = means["energy"], _means_leaving_one_out(grpo["tokens"])
        rows.append(
            means
            | {
                "along": means["along"] / np.sqrt(energy),
                "signal": means["along"] ** 2 / energy,
                "bias": means["across"] / energy,
                "variance": means["variance"] / energy,
                "cost": means["tokens"] / plain,
                "setup_cost": means["setup_tokens"] / plain,
            }
        )
    mean = {name: np.mean([row[name] for row in rows], axis=0) for name in rows[0]}
    found = {name: _jackknife(estimates) for name, estimates in mean.items()}
    along, signal, bias = found["along"], found["signal"], found["bias"]
    if along.low > 0 or along.high < 0:  # A mean update that may be zero has no direction.

        def cosine(signal: float, bias: float) -> float:
            signal, bias = max(signal, 1e-12), max(bias, 0)
            return math.copysign(math.sqrt(signal / (signal + bias)), along.value)

        ends = sorted([cosine(signal.low, bias.high), cosine(signal.high, bias.low)])
        found["expected_cosine"] = Score(cosine(signal.value, bias.value), *ends)
    return found


def save_results(results: Results, folder: Path) -> Path:
    header = {
        "format_version": RESULTS_FORMAT,
        "suite": results.suite,
        "suite_version": results.suite_version,
        "versions": library_versions(),
    }
    # One estimator to a line keeps the diffs of a recording readable.
    lines = ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in results.entries.items())
    write_atomically(
        folder / RESULTS_FILE, f'{json.dumps(header)[:-1]}, "entries": {{\n{lines}\n}}}}\n'
    )
    return folder / RESULTS_FILE


def load_results(folder: str | Path = ARENA_DATA) -> Results:
    """The results in a folder of `course arena`. By default, the course's recorded ones."""
    path = Path(folder, RESULTS_FILE)
    if not path.exists():
        raise CourseError(f"{path} is missing. Give the --out folder of `course arena`.")
    saved = read_versioned_json(path, RESULTS_FORMAT)
    try:
        if saved["suite_version"] > SUITE_VERSION:
            raise CourseError(f"{path} holds a later version of the suite. Update the course.")
        return Results(saved["suite"], saved["entries"], saved["suite_version"])
    except KeyError as error:
        raise CourseError(f"{path} is damaged: it lacks {error}. Use another folder.") from error


def compact(value: Any) -> Any:
    """Six significant figures, and null in place of NaN, which JSON lacks."""
    if isinstance(value, dict):
        return {key: compact(part) for key, part in value.items()}
    if isinstance(value, list):
        return [compact(part) for part in value]
    if isinstance(value, float):
        return float(f"{value:.6g}") if math.isfinite(value) else None
    return value


# They need no judge, whose knowledge an entry would lack. The last two are the course's own.
PUBLISHED = [name for name in CORE_METHODS if name not in (*YARDSTICKS, "stitch", "ledger")]


@cache
def best_published() -> str:
    """By the course's recording, so that no lucky seed in a user's run can choose it."""
    recorded = load_results()
    able = [name for name in PUBLISHED if recorded.scores(name, ALL_TABLES)]
    return max(able, key=lambda name: recorded.score(name, ALL_TABLES, "success").value)
