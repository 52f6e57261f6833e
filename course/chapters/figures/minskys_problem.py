"""02 · Minsky's problem: its own figures and widgets."""

from collections.abc import Callable

import torch
from torch import Tensor

from course.policies import TablePolicy
from course.tasks import ForkChain
from course.truth import Truth
from course.views import Lens, scene
from course.views.lenses.scenes import Scene


def move_the_mistake(
    chain: ForkChain,
    policy: TablePolicy,
    values: Tensor,
    step_advantages: Callable[[Tensor, float], Tensor],
) -> Lens:
    """`values[t, s]` is the value of state s before turn t."""
    task, turns = chain.as_task(), torch.arange(chain.horizon)

    def with_mistake(mistake: int) -> Scene:
        episode = policy.replay(task, [chain.script(mistake_at=mistake - 1 if mistake else None)])
        along, reward = values[turns, episode.states], float(episode.rewards[0])
        truth = Truth("exact", along, step_advantages(along[0], reward)[None])
        broadcast = episode.broadcast(episode.rewards - along[:, 0])
        return scene(task, policy, episode, {"broadcast": broadcast}, truth)

    return Lens(
        {str(turn or "none"): with_mistake(turn) for turn in range(chain.horizon + 1)},
        "True blame follows the mistake, and broadcast blame does not. "
        "Broadcast credit is the reward minus the starting value.",
        control="Mistake at turn",
        start=3,
    )
