"""22 · What the loss does to credit: its experiments.

`course record NAME` rebuilds each of its `STUDIES`.
"""

from dataclasses import replace

import torch

from course.arena import Entry
from course.arena.comparison.studies import FULL_BUDGET, ON_A_TABLE, SMALL_BATCHES, ComparisonStudy
from course.credit import Context
from course.credit.episode_level.grpo import GRPO
from course.episodes import Episodes


class Misreported(GRPO):
    """GRPO with a sampler whose log-probabilities are each off by normal noise of deviation 1."""

    def collect(self, context: Context) -> Episodes:
        episodes = context.sample()
        generator = torch.Generator().manual_seed(context.rng.getrandbits(63))
        errors = torch.randn(episodes.mask.shape, generator=generator)
        return replace(episodes, logprobs=episodes.logprobs + errors * episodes.mask)


STUDIES = {
    "noisy_ratios": ComparisonStudy(
        "arithmetic",
        {
            "GRPO": Entry.of(Misreported),
            "GSPO": Entry.of(Misreported, ratio="reply"),
            "CISPO": Entry.of(Misreported, clipping="cispo", clip_high=4.0),
        },
        task_options={"length": 8},
        target=0.7,
        steps=80,
        learning_rate=0.01,
        **SMALL_BATCHES,
        **FULL_BUDGET,
    ),
    "many_updates": ComparisonStudy(
        "search",
        {"PPO's clip": Entry.of("grpo", average="token"), "CISPO": "cispo"},
        updates_per_batch=16,
        target=0.9,
        steps=20,
        **ON_A_TABLE | FULL_BUDGET | {"prompts": 8, "group_size": 8, "learning_rate": 0.2},
    ),
}
