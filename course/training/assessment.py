"""Held-out success with an interval, and pass@k, from several episodes on each problem."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import torch
from jaxtyping import Bool, Float
from scipy import stats
from torch import Tensor

from course.credit.episode_level.grpo import GRPO
from course.errors import CourseError, require_whole
from course.plumbing.limits import MAX_EPISODES
from course.policies import LanguagePolicy, Policy
from course.tasks import Task
from course.training.evaluation import EVALUATION_SEED, held_out_problems, summarise
from course.training.runs import load_run
from course.training.transcripts import Transcript, transcripts_of

MAX_TRANSCRIPTS = 512


class Estimate(NamedTuple):
    """A mean over problems, and the ends of its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return "{:.2f} ({:.2f} to {:.2f})".format(*self).replace("-", "−")


def pass_at_k(successes: Bool[Tensor, "problems samples"], k: int) -> Float[Tensor, " problems"]:
    """The chance that k of the samples, picked at random, hold at least one success."""
    samples = successes.shape[1]
    require_whole(f"With {samples} samples of each problem, k", k, 1, samples)
    failures = (~successes).sum(dim=1).tolist()
    return torch.tensor([1 - math.comb(count, k) / math.comb(samples, k) for count in failures])


def over_problems(scores: Float[Tensor, " problems"], least: float = 0.0) -> Estimate:
    """Student's t. The problem is the unit, as episodes on one problem are not independent."""
    count = len(scores)
    mean = float(scores.mean())
    half = float(stats.t.ppf(0.975, count - 1) * scores.std()) / count**0.5
    if scores.min() == scores.max():  # No spread is no proof. This is about 3.7 / count.
        half = 1 - 0.025 ** (1 / count)
    return Estimate(mean, max(least, mean - half), min(1.0, mean + half))


@dataclass(frozen=True, eq=False)
class Assessment:
    successes: Bool[Tensor, "problems samples"]
    means: dict[str, float]  # As in a run's metrics: length, truncated, reward/format, ...
    transcripts: list[Transcript] = field(default_factory=list)  # Not kept by `to_dict`.

    def to_dict(self) -> dict[str, Any]:
        words = ["".join(map(str, row)) for row in self.successes.long().tolist()]
        return {"successes": " ".join(words), "means": self.means}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Assessment":
        rows = [[digit == "1" for digit in word] for word in saved["successes"].split()]
        return cls(torch.tensor(rows), saved["means"])

    def success(self) -> Estimate:
        return self.pass_at(1)

    def pass_at(self, k: int) -> Estimate:
        return over_problems(pass_at_k(self.successes, k))

    def gain_over(self, other: "Assessment", k: int = 1) -> Estimate:
        """Compared problem by problem, which takes their difficulty out of the interval."""
        if len(self.successes) != len(other.successes):
            raise CourseError("These were assessed on different problems. Use the same number.")
        return over_problems(pass_at_k(self.successes, k) - pass_at_k(other.successes, k), -1.0)


def _require_sizes(problems: int, samples: int) -> None:
    require_whole("problems", problems, 2, MAX_EPISODES)
    require_whole("samples", samples, 1, MAX_EPISODES)
    require_whole("problems x samples", problems * samples, 2, MAX_EPISODES)


def assess(task: Task, policy: Policy, problems: int = 128, samples: int = 4) -> Assessment:
    """Play held-out problems, each `samples` times. A problem that is drawn twice is kept once."""
    _require_sizes(problems, samples)
    held_out = held_out_problems(task, problems)
    if len(held_out) < 2:
        raise CourseError(
            "An interval needs two held-out problems, but this task has one. Add more."
        )
    episodes = policy.play(task, held_out, samples, EVALUATION_SEED)
    return Assessment(
        episodes.per_episode(episodes.success).view(-1, samples),
        summarise(episodes),
        transcripts_of(task, policy, episodes, numbers=range(episodes.count)[:MAX_TRANSCRIPTS]),
    )


def assess_run(
    folder: Path, problems: int = 128, samples: int = 4, *, best: bool = False, **on: Any
) -> tuple[Assessment, Assessment]:
    """A run's policy with its adapter switched off, which is where it started, and then on.

    The keywords `task` and `task_options` put it on another task.
    """
    _require_sizes(problems, samples)
    # Only the policy matters, so run no method's file.
    learner = load_run(folder, method=GRPO(), best=best, **on)
    task = learner.task
    policy = learner.policy
    if not isinstance(policy, LanguagePolicy):
        raise CourseError(
            f"{folder} holds a tabular run, whose value is exact: see `exact_return`."
        )
    with policy.as_reference():
        before = assess(task, policy, problems, samples)
    return before, assess(task, policy, problems, samples)
