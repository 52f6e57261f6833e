"""Reference values: the mean reward of many rollouts, with a standard error."""

import random

import torch
import torch.nn.functional as F
from torch import Tensor

from course.episodes import Episodes
from course.errors import CourseError, require_whole
from course.functional.gae import td_errors
from course.plumbing.limits import MAX_EPISODES
from course.policies import LanguagePolicy
from course.policies.base import Policy
from course.policies.prefixes import Prefixes
from course.policies.rollouts import roll_out
from course.tasks import ArithmeticChains, Reasoning, SingleTurnTask, Task
from course.truth.exact import Truth
from course.truth.solvers import true_credit


def reference_value(
    task: SingleTurnTask,
    policy: LanguagePolicy,
    episodes: Episodes,
    row: int,
    position: int,
    rollouts: int = 256,
    seed: int = 0,
) -> tuple[float, float]:
    """The value of a row's first `position` tokens, and its standard error."""
    require_whole("position", position, 0, int(episodes.lengths[row]))
    if position == episodes.lengths[row]:
        return float(episodes.rewards[row]), 0.0
    prefix = Prefixes(torch.tensor([row]), torch.tensor([position]))
    value, error = rollout_estimates(task, policy, episodes, prefix, rollouts, seed)
    return float(value), float(error)


def reference_truth(
    task: SingleTurnTask,
    policy: LanguagePolicy,
    episodes: Episodes,
    rollouts: int = 256,
    seed: int = 0,
) -> Truth:
    """Roll out from before every token. Slow, but it assumes nothing about the model."""
    mask = episodes.mask
    rng = random.Random(seed)
    values, errors = torch.zeros(2, *mask.shape)
    for row in range(len(episodes)):
        positions = mask[row].nonzero()[:, 0]
        prefixes = Prefixes(torch.full_like(positions, row), positions)
        found = rollout_estimates(task, policy, episodes, prefixes, rollouts, rng.getrandbits(63))
        values[row, positions], errors[row, positions] = found
    advantages = td_errors(episodes.rewards, values, mask)
    return Truth("reference", values, advantages, errors.hypot(F.pad(errors[:, 1:], (0, 1))))


def near_exact_error(
    task: ArithmeticChains | Reasoning,
    policy: LanguagePolicy,
    episodes: Episodes,
    states: int = 16,
    rollouts: int = 256,
    seed: int = 0,
) -> tuple[float, float]:
    """Compare near-exact values with rollouts from randomly chosen states of these episodes.

    Returns the root-mean-square gap, and the gap that the rollouts' noise alone would cause.
    """
    require_whole("states", states, 1, MAX_EPISODES)
    chosen = random.Random(seed).choices(episodes.mask.nonzero().tolist(), k=states)
    rows, positions = torch.tensor(chosen).T
    claimed = true_credit(task, policy, episodes).values[rows, positions]
    prefixes = Prefixes(rows, positions)
    values, errors = rollout_estimates(task, policy, episodes, prefixes, rollouts, seed)
    return float((values - claimed).square().mean().sqrt()), float(errors.square().mean().sqrt())


def rollout_estimates(
    task: Task, policy: Policy, episodes: Episodes, prefixes: Prefixes, rollouts: int, seed: int
) -> tuple[Tensor, Tensor]:
    """The value of each prefix, and its standard error."""
    require_whole("rollouts", rollouts, 2, MAX_EPISODES)
    if not (isinstance(task, SingleTurnTask) and isinstance(policy, LanguagePolicy)):
        raise CourseError(
            "Reference values need a language model on a single-turn task. "
            "On a tabular task, use exact_truth."
        )
    rewards = roll_out(task, policy, episodes, prefixes, rollouts, seed).rewards
    return rewards.mean(dim=1), rewards.std(dim=1) / rollouts**0.5
