"""The tiny Qwen3's critic, fitted to a fixed policy."""

import random
from dataclasses import asdict, dataclass, field
from typing import Any

from course.credit import SP3O, Context
from course.experiments.fitting import BATCH, Fitting
from course.experiments.recorded import REPORTED_SEEDS, RecordedRun
from course.policies import LanguageCritic, load_language_policy
from course.tasks import ArithmeticChains

CRITIC_RATE = 3e-3


@dataclass(frozen=True)
class Fit:
    """One way to supervise the tiny Qwen3's critic, in one regime."""

    label: str
    length: int = 4
    batches: int = 200
    options: dict[str, Any] = field(default_factory=dict)  # For `SP3O`.
    seeds = REPORTED_SEEDS

    def config(self, seed: int) -> dict[str, Any]:
        return asdict(self) | {"settings": {"seed": seed, "learning_rate": CRITIC_RATE}}

    def start(self, seed: int) -> Fitting:
        task, policy = ArithmeticChains(self.length), load_language_policy(seed=seed)
        context = Context(task, policy, group_size=1, rng=random.Random(seed))
        method = SP3O(critic_rate=CRITIC_RATE, **self.options)
        method.use_critic(LanguageCritic(policy))
        pool = context.sample(self.batches * BATCH)  # No episode is used twice.
        return Fitting(method, context, pool, self.batches)

    def record(self, seed: int) -> RecordedRun:
        return self.start(seed).record(self.label, self.config(seed))
