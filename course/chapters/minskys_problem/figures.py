"""The chapter's widget. It takes its mathematics from the functions that it is handed."""

from collections.abc import Callable

import torch
from torch import Tensor

from course.policies import TablePolicy
from course.tasks import ForkChain
from course.truth import Truth
from course.views.explorer import Explorer, slider
from course.views.lens import lens_markup


def move_the_mistake(
    chain: ForkChain,
    policy: TablePolicy,
    values: Tensor,
    step_advantages: Callable[[Tensor, float], Tensor],
) -> Explorer:
    """`values[t, s]` is the value of state s before turn t."""
    task, turns = chain.as_task(), torch.arange(chain.horizon)

    def draw(mistake: int) -> str:
        episode = policy.replay(task, [chain.script(mistake_at=mistake - 1 if mistake else None)])
        along, reward = values[turns, episode.states], float(episode.rewards[0])
        truth = Truth("exact", along, step_advantages(along[0], reward)[None])
        broadcast = episode.broadcast(episode.rewards - along[:, 0])
        return lens_markup(task, policy, episode, {"broadcast": broadcast}, truth)

    return Explorer(
        draw,
        "True blame follows the mistake, and broadcast blame does not. "
        "Broadcast credit is the reward minus the starting value. Turn 0 means no mistake.",
        mistake=slider("Mistake at turn", 3, 0, chain.horizon),
    )
