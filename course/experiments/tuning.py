"""Search for a learning rate by doubling and halving, until the best has a worse on each side.

A learning rate is judged by its shortfall: how far its runs' mean success lies below the target.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from course.experiments.pool import Pool
from course.experiments.workers import Job

MAX_DOUBLINGS = 8  # Away from the first rate. A method that does harm would halve it for ever.
AS_GOOD = 1.03  # A shortfall within this multiple of the least.


def untried_rates(
    shortfalls: Mapping[float, float], first: float, doublings: int = MAX_DOUBLINGS
) -> list[float]:
    """Empty once the search is over."""
    best = _nearest_within(1, shortfalls, first) if shortfalls else first
    wanted = {best / 2, best, best * 2}
    # Rates that are all too low look alike, so a tie at the top is no reason to stop.
    if shortfalls and shortfalls[max(shortfalls)] <= AS_GOOD * shortfalls[best]:
        wanted.add(2 * max(shortfalls))
    return sorted(r for r in wanted - set(shortfalls) if _doublings(r, first) <= doublings)


def chosen_rate(shortfalls: Mapping[float, float], first: float) -> float:
    """Where the scores level off, the far end of the search is no better than its start."""
    return _nearest_within(AS_GOOD, shortfalls, first)


def _nearest_within(multiple: float, shortfalls: Mapping[float, float], first: float) -> float:
    good = [r for r in sorted(shortfalls) if shortfalls[r] <= multiple * min(shortfalls.values())]
    return min(good, key=lambda rate: _doublings(rate, first))


def _doublings(rate: float, first: float) -> int:
    return abs(round(math.log2(rate / first)))


@dataclass
class Contest:
    """One method on one task: tuned on some seeds, and then run on others."""

    job: Callable[[float, int], Job]  # From a learning rate and a seed.
    score: Callable[[Any], float]  # The mean success, from a job's value.
    first_rate: float
    tuning_seeds: Sequence[int]
    seeds: Sequence[int]
    target: float = 1.0
    doublings: int = MAX_DOUBLINGS
    least_shortfall: float = 0.0
    tuning: dict[float, list[Any]] = field(default_factory=dict)  # The values, by learning rate.
    values: list[Any] = field(default_factory=list)  # On the fresh seeds.

    @property
    def scores(self) -> dict[float, float]:
        return {rate: fmean(map(self.score, values)) for rate, values in self.tuning.items()}

    @property
    def _shortfalls(self) -> dict[float, float]:
        return {r: max(self.target - s, self.least_shortfall) for r, s in self.scores.items()}

    def untried(self) -> list[float]:
        if not self.tuning_seeds:
            return []
        return untried_rates(self._shortfalls, self.first_rate, self.doublings)

    @property
    def rate(self) -> float:
        return chosen_rate(self._shortfalls, self.first_rate) if self.tuning else self.first_rate


def tune_and_run(pool: Pool, contests: Sequence[Contest]) -> None:
    """Fill in each one's `tuning` and `values`. One that the pool has stopped is left part way."""

    def stands(contest: Contest) -> bool:
        job = contest.job(contest.first_rate, 0)
        return not pool.stop_of(job.owner, job.task)

    def values(contest: Contest, rate: float, seeds: Sequence[int]) -> list[Any]:
        return [pool.values[contest.job(rate, seed).key] for seed in seeds]

    while wanted := [(c, rate) for c in filter(stands, contests) for rate in c.untried()]:
        pool.run([c.job(rate, seed) for c, rate in wanted for seed in c.tuning_seeds], "tuning")
        for contest, rate in wanted:
            if stands(contest):
                contest.tuning[rate] = values(contest, rate, contest.tuning_seeds)
    jobs = [c.job(c.rate, seed) for c in filter(stands, contests) for seed in c.seeds]
    pool.run(jobs, "fresh seeds")
    for contest in filter(stands, contests):
        contest.values = values(contest, contest.rate, contest.seeds)
