"""Reference values: the mean reward of many rollouts, with a standard error."""

import random

import torch
import torch.nn.functional as F
from torch import Tensor

from course.episodes import Episodes
from course.errors import CourseError, require_whole
from course.plumbing.limits import MOST_EPISODES
from course.policies import LanguagePolicy
from course.policies.sampler import sample
from course.tasks import ArithmeticChains, Reasoning, SingleTurnTask
from course.truth.near_exact import near_exact_truth
from course.truth.result import Truth
from course.truth.scripted import scripted_truth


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
    require_whole("rollouts", rollouts, 2, MOST_EPISODES)
    if not (isinstance(task, SingleTurnTask) and isinstance(policy, LanguagePolicy)):
        raise CourseError(
            "Reference values need a language model on a single-turn task. "
            "On a tabular task, use exact_truth."
        )
    require_whole("position", position, 0, int(episodes.lengths[row]))
    if position == episodes.lengths[row]:
        return float(episodes.rewards[row]), 0.0
    assert (
        episodes.problems and episodes.prompt_ids is not None and episodes.prompt_mask is not None
    )
    prompt = episodes.prompt_ids[row, episodes.prompt_mask[row]].tolist()
    prefix = episodes.tokens[row, :position].tolist()
    left = episodes.max_tokens - position
    endings = sample(policy.model, [prompt + prefix] * rollouts, left, policy.end_ids, seed)
    rows = zip(endings.tokens, endings.mask, strict=True)
    replies = [policy.decode(prefix + tokens[mask].tolist()) for tokens, mask in rows]
    problem, rng = episodes.problems[row], random.Random(seed)
    rewards = torch.tensor([float(task.grade_with_luck(problem, r, rng).reward) for r in replies])
    return float(rewards.mean()), float(rewards.std() / rollouts**0.5)


def reference_truth(
    task: SingleTurnTask,
    policy: LanguagePolicy,
    episodes: Episodes,
    rollouts: int = 256,
    seed: int = 0,
) -> Truth:
    """Roll out from before every token. Slow, but it assumes nothing about the model."""
    rng, width = random.Random(seed), episodes.tokens.shape[1] + 1

    def along(row: int) -> Tensor:
        found = [
            reference_value(task, policy, episodes, row, position, rollouts, rng.getrandbits(63))
            for position in range(int(episodes.lengths[row]) + 1)
        ]
        return F.pad(torch.tensor(found).T, (0, width - len(found)))

    values, errors = torch.stack([along(row) for row in range(len(episodes))], dim=1)
    mask = episodes.mask
    errors = errors[:, 1:].hypot(errors[:, :-1])
    return Truth("reference", values[:, :-1] * mask, values.diff() * mask, errors * mask)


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
    require_whole("states", states, 1, MOST_EPISODES)
    rng = random.Random(seed)
    if isinstance(task, Reasoning):
        claimed = scripted_truth(task, policy, episodes).values
    else:
        claimed = near_exact_truth(task, policy, episodes).values
    found = []
    for row, position in rng.choices(episodes.mask.nonzero().tolist(), k=states):
        value, error = reference_value(
            task, policy, episodes, row, position, rollouts, rng.getrandbits(63)
        )
        found.append((value - float(claimed[row, position]), error))
    gap, noise = torch.tensor(found).square().mean(dim=0).sqrt().tolist()
    return gap, noise
