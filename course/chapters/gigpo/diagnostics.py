"""How well one group's credit points the way, on the agent's exact table for a house."""

import random
from collections.abc import Iterator

import torch

from course.credit import GRPO, Context, GiGPO, Oracle
from course.policies import load_language_policy
from course.tasks import TextWorld
from course.truth import agent_table, episode_gradients, exact_return, gradient_of

HORIZONS = (16, 20, 28, 36, 50)
HOUSES, GROUPS, GROUP_SIZE = 3, 150, 8


def gradients_by_horizon(seed: int) -> Iterator[dict[str, float]]:
    """A point for each horizon, in the same houses: one group's cosine to the true gradient."""
    policy = load_language_policy("tiny-agent")
    for horizon in HORIZONS:
        task, cosines = TextWorld(horizon=horizon), dict[str, list]()
        for layout in task.problems(HOUSES, seed, "held_out"):
            agent = agent_table(task, policy, layout)
            walk, walker = agent.world.task, agent.policy.requires_grad_()
            context = Context(walk, walker, GROUPS, GROUP_SIZE, random.Random(seed))
            walks, true = context.sample(), gradient_of(exact_return(walk, walker), walker)
            for name, method in {"GRPO": GRPO(), "GiGPO": GiGPO(), "oracle": Oracle()}.items():
                each = episode_gradients(walker, walks, method.credit(walks, context))
                updates = each.view(GROUPS, GROUP_SIZE, -1).mean(dim=1)
                cosines.setdefault(name, []).append(torch.cosine_similarity(updates, true[None]))
        yield {"horizon": horizon} | {k: float(torch.cat(v).mean()) for k, v in cosines.items()}
