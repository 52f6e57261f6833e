"""Measure a policy on held-out problems."""

from typing import Any

import torch
from jaxtyping import Bool
from torch import Tensor

from course.episodes import Episodes
from course.errors import require_whole
from course.plumbing.limits import MAX_EPISODES
from course.policies import Policy
from course.tasks import Task, TextTask

# Every evaluation uses the same problems and the same random draws, whatever the run's seed.
EVALUATION_SEED = 2024


def is_repeat(episodes: Episodes) -> Bool[Tensor, " rows"]:
    """Whether the episode has already given this completion in this situation."""
    assert episodes.observations and episodes.completions and episodes.snapshots
    pairs = zip(episodes.snapshots, episodes.observations, strict=True)
    situations = [getattr(snapshot, "situation", prompt) for snapshot, prompt in pairs]
    turns = zip(episodes.episode_ids.tolist(), situations, episodes.completions, strict=True)
    first: dict[tuple, int] = {}
    return torch.tensor([first.setdefault(turn, row) != row for row, turn in enumerate(turns)])


def summarise(episodes: Episodes) -> dict[str, float]:
    parts = {name: part[~part.isnan()] for name, part in episodes.reward_parts.items()}
    means = {
        "success": episodes.per_episode(episodes.success),
        "reward": episodes.per_episode(episodes.returns),
        **{f"reward/{name}": part for name, part in parts.items() if len(part)},
        "length": episodes.lengths,
        "truncated": episodes.truncated,
        "entropy": -episodes.logprobs[episodes.mask],  # An unbiased estimate, per token.
    }
    if episodes.snapshots is not None:
        means["repetition"] = is_repeat(episodes)
    return {name: float(values.float().mean()) for name, values in means.items()}


def held_out_problems(task: Task, count: int) -> list[Any]:
    """Those of `evaluate`, without repeats. A tabular task's are just starting states."""
    drawn = task.problems(count, EVALUATION_SEED, "held_out")
    return list({repr(p): p for p in drawn}.values() if isinstance(task, TextTask) else drawn)


def evaluate(task: Task, policy: Policy, problems: int = 512) -> dict[str, float]:
    """Sample one episode on each held-out problem, just as training samples them."""
    require_whole("The number of evaluation problems", problems, 1, MAX_EPISODES)
    held_out = task.problems(problems, EVALUATION_SEED, "held_out")
    return summarise(policy.play(task, held_out, group_size=1, seed=EVALUATION_SEED))
