"""Exact answers by brute force: list every possible episode with its probability."""

from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from course.episodes import Episodes
from course.errors import CourseError
from course.policies import LanguagePolicy, TabularPolicy
from course.tasks import SingleTurnTask, TabularTask

MAX_PATHS = 200_000
MAX_COMPLETIONS = 5_000


@torch.no_grad()
def enumerate_episodes(
    task: TabularTask, policy: TabularPolicy
) -> tuple[Episodes, Float[Tensor, " rows"]]:
    moves = policy.probabilities(task)[:, :, None] * task.transitions
    # A finished episode has one continuation, in which nothing happens.
    finished = task.terminal.nonzero()[:, 0]
    moves[finished] = 0.0
    moves[finished, 0, finished] = 1.0

    # Count before listing, so that a hopeless request fails at once.
    counts, branches = (task.start > 0).double(), (moves > 0).double().sum(dim=1)
    for _ in range(task.horizon):
        counts = counts @ branches
        if counts.sum() > MAX_PATHS:
            raise CourseError(
                f"This task has more than {MAX_PATHS:,} possible episodes, too many to list. "
                "Dynamic programming gives the same values: use exact_truth or exact_return."
            )

    path = task.start.nonzero()
    actions, chances = path[:, :0], task.start[path[:, 0]]
    for _ in range(task.horizon):
        parent, action, following = (moves > 0)[path[:, -1]].nonzero(as_tuple=True)
        chances = chances[parent] * moves[path[parent, -1], action, following]
        path = torch.cat([path[parent], following[:, None]], dim=1)
        actions = torch.cat([actions[parent], action[:, None]], dim=1)
    return policy.episodes_along(task, path, actions, group_ids=path[:, 0]), chances


def enumerate_replies(
    task: SingleTurnTask, policy: LanguagePolicy, problem: Any
) -> tuple[Episodes, Float[Tensor, " rows"]]:
    vocabulary, limit = policy.model.config.vocab_size, policy.token_limit(task)
    if vocabulary**limit > MAX_COMPLETIONS:
        raise CourseError(
            f"Completions of up to {limit} tokens from a vocabulary of {vocabulary} are too many "
            "to list. Use near_exact_truth on arithmetic chains, or reference_truth on any task."
        )
    completions: list[list[int]] = [[]]
    for _ in range(limit):
        ended = [
            completion
            for completion in completions
            if completion and completion[-1] in policy.end_ids
        ]
        going = [completion for completion in completions if completion not in ended]
        completions = ended + [
            [*completion, token] for completion in going for token in range(vocabulary)
        ]
    episodes = policy.replay(task, problem, completions)
    return episodes, episodes.logprobs.double().sum(dim=1).exp()
