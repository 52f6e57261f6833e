"""Fit a critic to a policy that stays fixed, and grade it against the true values."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from course.credit import Context
from course.credit.ppo import PPO
from course.credit.sp3o import SP3O
from course.episodes import (
    Episodes,
    PerToken,
    TokenMask,
)
from course.functional.gae import explained_variance
from course.policies.critics import LanguageCritic
from course.policies.loading import load_language_policy
from course.tasks.arithmetic import ArithmeticChains


def within_rows(values: PerToken, mask: TokenMask) -> PerToken:
    """Each value minus the mean of its own row."""
    values = torch.where(mask, values, 0.0)
    return (
        values - values.sum(dim=1, keepdim=True) / mask.sum(dim=1, keepdim=True).clamp(min=1)
    ) * mask


def jump_slope(values: PerToken, true_values: PerToken, mask: TokenMask) -> Tensor:
    """How much of each true change from one token to the next the values follow: 0 is flat."""
    jumps, true_jumps = values.diff()[mask[:, 1:]], true_values.diff()[mask[:, 1:]]
    return (jumps * true_jumps).sum() / true_jumps.square().sum()


def grade_values(values: PerToken, true_values: PerToken, episodes: Episodes) -> dict[str, float]:
    mask, errors = episodes.mask, values - true_values
    grades = {
        "jump_slope": jump_slope(values, true_values, mask),
        "error": errors[mask].square().mean(),
        "centred_error": within_rows(errors, mask)[mask].square().mean(),
        "explained_variance": explained_variance(values, episodes.returns[:, None] * mask, mask),
    }
    return {name: round(float(grade), 5) for name, grade in grades.items()}


CRITIC_RATE = 3e-3
BATCH = 32
BATCHES_BETWEEN_GRADES = 50
TEST_PROBLEMS = 256
DENSE = {"critic_warmup": 10**6}  # SP³O with a warm-up that never ends supervises every position.


@dataclass(eq=False)
class Fitting:
    """`method` trains its critic on `pool`, in order, going round again if it runs out."""

    method: PPO
    context: Context
    pool: Episodes
    batches: int

    def __iter__(self) -> Iterator[dict[str, float]]:
        for step in range(self.batches):
            self.context.step = step
            rows = torch.arange(step * BATCH, (step + 1) * BATCH) % len(self.pool)
            yield self.method.update(self.pool.select(rows), self.context)

    def finish(self) -> "Fitting":
        list(self)
        return self

    @cached_property
    def held_out(self) -> tuple[Episodes, PerToken]:
        """Episodes that the critic never trains on, and their true values."""
        task, policy = self.context.task, self.context.policy
        episodes = policy.play(task, task.problems(TEST_PROBLEMS, 0, "held_out"), 1, seed=0)
        return episodes, self.context.truth(episodes).values

    def grade(self) -> dict[str, float]:
        episodes, true_values = self.held_out
        return grade_values(self.method.values(episodes, self.context), true_values, episodes)

    def points(self) -> Iterator[dict[str, float]]:
        """Fit the critic, and grade it along the way."""
        yield {"episodes": 0, **self.grade()}
        for done, _ in enumerate(self, start=1):
            if done % BATCHES_BETWEEN_GRADES == 0:
                yield {"episodes": done * BATCH, **self.grade()}


def start_fit(seed: int, length: int = 4, batches: int = 200, **options: Any) -> Fitting:
    """The tiny Qwen3's critic on arithmetic chains. `options` are those of `SP3O`."""
    policy = load_language_policy(seed=seed)
    context = Context(ArithmeticChains(length), policy, group_size=1, rng=random.Random(seed))
    method = SP3O(critic_rate=CRITIC_RATE, **options)
    method.use_critic(LanguageCritic(policy))
    pool = context.sample(batches * BATCH)  # No episode is used twice.
    return Fitting(method, context, pool, batches)
