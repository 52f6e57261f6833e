"""Fit a critic to a policy that stays fixed, so that the true values stand still."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

from course.credit import PPO, Context
from course.episodes import Episodes, PerToken
from course.experiments.recorded import FIRST_STEPS, RecordedRun
from course.experiments.value_grades import grade_values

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

    def record(self, label: str, config: dict[str, Any]) -> RecordedRun:
        """Fit the critic, and grade it along the way."""
        points, history = [{"episodes": 0, **self.grade()}], []
        for done, metrics in enumerate(self, start=1):
            history.append(metrics)
            if done % BATCHES_BETWEEN_GRADES == 0:
                points.append({"episodes": done * BATCH, **self.grade()})
        curve = {name: [point[name] for point in points] for name in points[0]}
        first_steps = [{"value_loss": row["value_loss"]} for row in history[:FIRST_STEPS]]
        return RecordedRun(label, "reported", config, curve, first_steps)
