"""The exercises' answers, and the mistakes that get a hint."""

import torch
from torch import Tensor, tensor

from course.chapters.exercise import Exercise, noise, ragged_mask
from course.credit.step_level.starpo import most_varied


def _share_of_repeats(*columns: Tensor) -> Tensor:
    return tensor(1 - len(torch.stack(columns, dim=1).unique(dim=0)) / len(columns[0]))


def _marked(scores: Tensor, count: int) -> Tensor:
    return scores.argsort(descending=True, stable=True).argsort() < count


def _varied_groups(rewards: Tensor, count: int) -> Tensor:
    groups, size = rewards.shape
    ids = torch.arange(groups).repeat_interleave(size)
    return most_varied(rewards.flatten(), ids, (count - 0.5) / groups)[::size]


EXERCISES = {
    "turn_logprobs": Exercise(
        lambda logprobs, written: torch.where(written, logprobs, 0.0).sum(dim=1),
        [
            (tensor([[-3.0, -2.0, -0.5, -0.25]]), tensor([[False, False, True, True]])),
            (-noise(3, 6).abs(), ~ragged_mask(4, 6, 2) | (noise(3, 6, seed=1) > 0.5)),
        ],
        {
            "You counted the observation's tokens. The world wrote those, so they are no part of "
            "the agent's action.": lambda logprobs, written: logprobs.sum(dim=1),
            "You took a mean. Probabilities multiply, so their logarithms add.": (
                lambda logprobs, written: (logprobs * written).sum(1) / written.sum(1)
            ),
        },
    ),
    "command_credit": Exercise(
        lambda action_values, chances: action_values - action_values @ chances,
        [
            (tensor([0.8, 0.4, 0.0]), tensor([0.5, 0.25, 0.25])),
            (noise(5).sigmoid(), noise(5, seed=1).softmax(dim=0)),
        ],
        {
            "You subtracted a plain mean. V weighs each command by the agent's chance of it.": (
                lambda action_values, chances: action_values - action_values.mean()
            ),
            "You compared with the best command, which measures regret. Credit compares with "
            "what the agent usually does.": (
                lambda action_values, chances: action_values - action_values.max()
            ),
        },
    ),
    "repetition": Exercise(
        _share_of_repeats,
        [
            (tensor([0, 1, 0, 1, 0]), tensor([7, 8, 7, 8, 8])),
            (tensor([3, 3, 4, 5, 3, 6, 4, 3]), tensor([1, 1, 1, 2, 1, 2, 0, 2])),
        ],
        {
            "You looked only at the commands. Going east twice, from two rooms, is progress.": (
                lambda observations, commands: _share_of_repeats(commands)
            ),
            "You looked only at the observations. Coming back and trying something else is not "
            "a repeat.": lambda observations, commands: _share_of_repeats(observations),
            "You returned the share of turns that are new. We want the share that are not.": (
                lambda observations, commands: 1 - _share_of_repeats(observations, commands)
            ),
        },
    ),
    "varied_groups": Exercise(
        _varied_groups,
        [
            (tensor([[1.0, 1.0, 1.0, 1.0], [1.0, 0.0, 0.0, 1.0], [0.0, 0.0, 1.0, 0.0]]), 1),
            (noise(7, 3), 3),
        ],
        {
            "You kept the groups with the highest rewards. A group that always succeeds has "
            "nothing to teach.": lambda rewards, count: _marked(rewards.mean(dim=1), count),
            "You kept the groups that vary least. Sort in descending order.": (
                lambda rewards, count: _marked(-rewards.std(dim=1), count)
            ),
        },
    ),
}
