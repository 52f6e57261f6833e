"""11 · GiGPO: its experiments. `course record NAME` rebuilds each of its `STUDIES`."""

import random
from collections.abc import Iterator

import torch

from course.arena.comparison.studies import FULL_BUDGET, ComparisonStudy
from course.credit import Context
from course.credit.episode_level.grpo import GRPO
from course.credit.gigpo import GiGPO
from course.credit.oracle import Oracle
from course.experiments.studies import FRESH_SEEDS, Arm, Study
from course.policies import load_language_policy
from course.tasks import TextWorld
from course.tasks.world.layout import HOUSES
from course.truth import agent_table, episode_gradients, exact_return, gradient_of

HORIZONS = (16, 20, 28, 36, 50)
LAYOUTS, GROUPS, GROUP_SIZE = 3, 150, 8


def gradients_by_horizon(seed: int) -> Iterator[dict[str, float]]:
    """A point for each horizon, in the same houses: one group's cosine to the true gradient."""
    policy = load_language_policy("tiny-agent")
    for horizon in HORIZONS:
        task, cosines = TextWorld(horizon=horizon), dict[str, list]()
        for layout in task.problems(LAYOUTS, seed, "held_out"):
            agent = agent_table(task, policy, layout)
            walk, walker = agent.world.task, agent.policy.requires_grad_()
            context = Context(walk, walker, GROUPS, GROUP_SIZE, random.Random(seed))
            walks, true = context.sample(), gradient_of(exact_return(walk, walker), walker)
            for name, method in {"GRPO": GRPO(), "GiGPO": GiGPO(), "oracle": Oracle()}.items():
                each = episode_gradients(walker, walks, method.credit(walks, context))
                updates = each.view(GROUPS, GROUP_SIZE, -1).mean(dim=1)
                cosines.setdefault(name, []).append(torch.cosine_similarity(updates, true[None]))
        yield {"horizon": horizon} | {k: float(torch.cat(v).mean()) for k, v in cosines.items()}


STUDIES = {
    "horizons": Study(Arm("cosines", gradients_by_horizon, seeds=FRESH_SEEDS)),
    "large_house": ComparisonStudy(
        "text_world",
        {"GRPO": "grpo", "oracle": "oracle", "GiGPO": "gigpo"},
        task_options=HOUSES[32],
        steps=200,
        target=0.95,
        prompts=1,
        group_size=8,
        learning_rate=0.01,
        **FULL_BUDGET,
    ),
}
