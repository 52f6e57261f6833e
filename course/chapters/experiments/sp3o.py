"""09 · SP³O: its experiments. `course record NAME` rebuilds each of its `STUDIES`."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

from course.credit import Context, Timeline
from course.credit.sp3o import SP3O
from course.credit.timeline import PerEpisodeStep, as_turns
from course.experiments.fitting import CRITIC_RATE, DENSE, jump_slope, within_rows
from course.policies import Critic, load_language_policy
from course.tasks import TextWorld

BATCHES, BETWEEN_GRADES = 60, 10


def agents_context(seed: int) -> Context:
    policy = load_language_policy("tiny-agent", lora_layers="last_mlp")
    return Context(TextWorld(), policy, prompts=2, group_size=4, rng=random.Random(seed))


@dataclass(frozen=True, eq=False)
class CriticTest:
    """Episodes in held-out houses, with the exact value before each turn."""

    turns: Timeline
    true: PerEpisodeStep

    @torch.no_grad()
    def grade(self, critic: Critic) -> dict[str, float]:
        values, mask = self.turns.gather(critic(self.turns.episodes)[:, 0]), self.turns.mask
        return {
            "jump_slope": float(jump_slope(values, self.true, mask)),
            "centred_error": float(within_rows(values - self.true, mask)[mask].square().mean()),
            "error": float((values - self.true)[mask].square().mean()),
        }


@cache
def critic_test(houses: int = 24) -> CriticTest:
    context = agents_context(0)
    task, policy = context.task, context.policy
    turns = Timeline(as_turns(policy.play(task, task.problems(houses, 0, "held_out"), 4, seed=0)))
    return CriticTest(turns, turns.gather(context.truth(turns.episodes).values[:, 0]))


def fit_critic(seed: int, **options: Any) -> Iterator[dict[str, float]]:
    """The policy stands still. One seed gives every kind of critic the same episodes."""
    method, context = SP3O(critic_rate=CRITIC_RATE, **options), agents_context(seed)
    method.prepare(context)
    for step in range(BATCHES):
        context.step, context.rng = step, random.Random(f"{seed}/{step}")
        method.update(context.sample(), context)
        if (step + 1) % BETWEEN_GRADES == 0:
            yield {"episodes": context.cost.episodes} | critic_test().grade(method.critic)


_KINDS = {"dense": DENSE, "3 anchors": {}}
