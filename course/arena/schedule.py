"""Grade each entry on each task, compare how they learn, and gather what was measured."""

import itertools
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from statistics import fmean
from typing import Any

from torch.nn.utils import parameters_to_vector, vector_to_parameters

from course.arena.entries import Entrant, Entry, admit
from course.arena.grading import UNITS, grade
from course.arena.referee import Refereed
from course.arena.suite import ALL_BENCHMARKS, SUITE_VERSION, Effort, Suite, benchmark_named
from course.arena.tasks import BenchmarkTask
from course.credit.method import Method
from course.experiments.pool import Pool
from course.experiments.runs import Point, Timer, train_and_evaluate
from course.experiments.tuning import Contest, tune_and_run
from course.experiments.workers import FAILED, HUNG, OK, Job
from course.training.learner import Learner

FIRST_TUNING_SEED = 100
AS_GOOD_AS_PERFECT = 0.001  # Or the sixth decimal would choose the highest learning rate.
DOUBLINGS = 4  # Either way. Further out a table learns nothing, or all in one update.
CHECKS = 4  # Success is measured after each quarter of a budget.
MAX_IDLE_STEPS = 100  # A longer warm-up is paid for out of the budgets.


def compete(pool: Pool, entries: Sequence[Entry], tasks: Sequence[str], suite: Suite) -> dict:
    """Everything that was measured, by entry and task. docs/formats.md gives the layout."""
    entrants = [admit(pool, entry) for entry in entries]
    # The tasks in text come last in the suite. They are slowest, so start with them.
    pairs = [(entrant, task) for task in reversed(tasks) for entrant in entrants]
    grading = {
        (e.entry.name, task): _grading_jobs(e, task, suite.effort(task)) for e, task in pairs
    }
    contests = {(e.entry.name, task): _contest(e, task, suite.effort(task)) for e, task in pairs}
    pool.run([job for jobs in grading.values() for _, job in jobs], "grading")
    tune_and_run(pool, list(contests.values()))

    def gathered(name: str, task: str) -> dict[str, Any]:
        if stop := pool.stop_of(name, task):
            return stop | ({"status": FAILED} if stop["status"] == HUNG else {})
        grades = [(strength, pool.values[job.key]) for strength, job in grading[name, task]]
        return {"status": OK, **_by_strength(grades), **_learning(contests[name, task])}

    return {
        entry.name: {
            "fingerprint": fingerprint,
            **({"source": entry.source} if entry.source else {}),
            "tasks": {task: gathered(entry.name, task) for task in tasks},
        }
        for entry, fingerprint in entrants
    }


def _job(entrant: Entrant, function: Callable[..., Any], task: str, seed: int, *more: Any) -> Job:
    key = "/".join(map(str, (function.__name__, SUITE_VERSION, task, seed, *more)))
    trusted = entrant.entry.sees_truth

    def work(method: Method, timer: Timer) -> Any:
        return function(Refereed(method, trusted, timer), benchmark_named(task), seed, *more)

    return entrant.job(key, task, seed, work)


def _grading_jobs(entrant: Entrant, task: str, effort: Effort) -> list[tuple[str, Job]]:
    return [
        (strength, _job(entrant, grade, task, seed, strength, effort.batches))
        for strength in effort.strengths
        for seed in range(effort.seeds)
    ]


def _by_strength(graded: list[tuple[str, dict[str, Any]]]) -> dict[str, Any]:
    unit = max((found["unit"] for _, found in graded), key=UNITS.index)
    grades: dict[str, dict[str, list]] = {}
    for strength, found in graded:
        kept = {k: v for k, v in found.items() if not k.startswith(("unit", "sign_", "rank_"))}
        for score in ("sign", "rank"):
            kept |= {score: found[f"{score}_step"], f"own_{score}": found[f"{score}_{unit}"]}
        for name, value in kept.items():
            grades.setdefault(strength, {}).setdefault(name, []).append(value)
    return {"unit": unit, "grades": grades}


def _contest(entrant: Entrant, task: str, effort: Effort) -> Contest:
    seeds = range(effort.learning_seeds * entrant.entry.is_trained)
    return Contest(
        job=lambda rate, seed: _job(entrant, learn, task, seed, rate),
        score=lambda value: fmean(value["curves"]),
        first_rate=ALL_BENCHMARKS[task].first_rate,
        tuning_seeds=range(
            FIRST_TUNING_SEED, FIRST_TUNING_SEED + effort.tuning_seeds * bool(seeds)
        ),
        seeds=seeds,
        doublings=DOUBLINGS,
        least_shortfall=AS_GOOD_AS_PERFECT,
    )


def _learning(contest: Contest) -> dict[str, Any]:
    if not contest.values:
        return {}
    tuning = {str(rate): score for rate, score in sorted(contest.scores.items())}
    by_name = {name: [value[name] for value in contest.values] for name in contest.values[0]}
    return {"learning": {"rate": contest.rate, "tuning": tuning, **by_name}}


def one_off_cost(tokens: list[int]) -> int:
    """From the running bill after each update: what the first cost beyond the dearest later one."""
    later = [after - before for before, after in pairwise(tokens)]
    return max(0, tokens[0] - max(later, default=0))


def learn(method: Refereed, benchmark: BenchmarkTask, seed: int, rate: float) -> dict[str, Any]:
    """Train the weak policy. At each check, the success of the last weights paid for by then.

    Which those are depends on the one-off cost, so they are kept, and evaluated at the end.
    """
    policy = benchmark.policy("weak")
    learner = Learner(benchmark.task, policy, method, benchmark.settings(rate, seed))

    def snapshot(learner: Learner) -> Point:
        return {"weights": parameters_to_vector(learner.parameters).detach()}

    points = train_and_evaluate(learner, snapshot, itertools.count(1))
    weights = [next(points)["weights"]]
    episodes: list[int] = []
    tokens: list[int] = []
    for point in points:
        if learner.step <= min(method.idle_steps, MAX_IDLE_STEPS):
            method.collected = 0
            continue
        weights.append(point["weights"])
        episodes.append(method.collected)
        tokens.append(point["tokens"])
        one_off = one_off_cost(tokens)
        if episodes[-1] >= benchmark.episodes and tokens[-1] - one_off >= benchmark.tokens:
            break

    @cache
    def success_after(updates: int) -> float:
        vector_to_parameters(weights[updates], learner.parameters)
        return benchmark.success(policy)

    def curve(bills: list[int], budget: int) -> list[float]:
        dues = (budget * check / CHECKS for check in range(1, CHECKS + 1))
        return [success_after(sum(bill <= due for bill in bills)) for due in dues]

    return {
        "curves": curve(episodes, benchmark.episodes),
        "curves_by_tokens": curve([bill - one_off for bill in tokens], benchmark.tokens),
        "one_off_tokens": one_off,
    }
