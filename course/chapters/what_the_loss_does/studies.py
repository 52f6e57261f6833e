"""Recorded experiments. `course record NAME` rebuilds one."""

from dataclasses import replace

import torch

from course.arena import Entry
from course.arena.comparison.studies import FRESH, ON_A_TABLE, SMALL_BATCHES, ComparisonStudy
from course.credit import GRPO, Context
from course.episodes import Episodes


class Misreported(GRPO):
    """GRPO with a sampler whose log-probabilities are each off by normal noise of deviation 1."""

    def collect(self, context: Context) -> Episodes:
        episodes = context.sample()
        generator = torch.Generator().manual_seed(context.rng.getrandbits(63))
        errors = torch.randn(episodes.mask.shape, generator=generator)
        return replace(episodes, logprobs=episodes.logprobs + errors * episodes.mask)


# Both take the same average, so that only the clipping differs.
_TOKEN_BY_TOKEN = {"PPO's clip": Entry.of("grpo", average="token"), "CISPO": "cispo"}

STUDIES = {
    "noisy_ratios": ComparisonStudy(
        "arithmetic",
        {"GRPO": Entry.of(Misreported), "GSPO": Entry.of(Misreported, ratio="reply")},
        task_options={"length": 8},
        target=0.7,
        steps=80,
        learning_rate=0.01,
        **SMALL_BATCHES,
        **FRESH,
    ),
    **{
        name: ComparisonStudy(
            "search",
            _TOKEN_BY_TOKEN,  # type: ignore[arg-type]
            updates_per_batch=updates,
            target=0.9,
            steps=20,
            **ON_A_TABLE | FRESH | {"prompts": 8, "group_size": 8, "learning_rate": rate},
        )
        for name, updates, rate in (("many_updates", 16, 0.2), ("two_updates", 2, 1.6))
    },
}
