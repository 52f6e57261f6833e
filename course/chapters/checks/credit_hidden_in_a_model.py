"""18 · Credit hidden in a model: the exercises' answers, and the mistakes that get a hint."""

import math
from typing import Any

import torch
from torch import Tensor, tensor

from course.chapters.assembly import FromSource, Results
from course.chapters.exercise import Exercise, noise, ragged_mask
from course.chapters.shared_cases import on_real_tokens, written_batch
from course.credit.further.implicit_rewards import two_level_advantages


def _two_levels(rewards: Tensor, step_rewards: Tensor, mask: Tensor) -> Tensor:
    return two_level_advantages(rewards, step_rewards, mask, torch.zeros(len(mask)).long(), 1.0)


def _episode_level(rewards: Tensor, mask: Tensor) -> Tensor:
    return _two_levels(rewards, torch.zeros(mask.shape), mask)


def _unscaled(rewards: Tensor, steps: Tensor, mask: Tensor) -> Tensor:
    return _episode_level(rewards, mask) + (steps - steps[mask].mean()) * mask


def _padding_counted(rewards: Tensor, steps: Tensor, mask: Tensor) -> Tensor:
    return _two_levels(rewards, steps, torch.ones_like(mask)) * mask


def _reverse_kl(student: Tensor, teacher: Tensor, mask: Tensor) -> Tensor:
    own, taught = student.log_softmax(dim=2), teacher.log_softmax(dim=2)
    return (own.exp() * (own - taught)).sum(dim=2)[mask].mean()


def _mean_update(student: Tensor, teacher: Tensor, weighted: bool = True) -> Tensor:
    own, taught = student.log_softmax(dim=0), teacher.log_softmax(dim=0)
    scores = torch.eye(len(own)) - own.exp()
    return ((own.exp() if weighted else 1 / len(own)) * (taught - own)) @ scores


def _vote_error(error: float, votes: int, shared: float) -> float:
    majorities = range(votes // 2 + 1, votes + 1)
    alone = sum(math.comb(votes, k) * error**k * (1 - error) ** (votes - k) for k in majorities)
    return shared * error + (1 - shared) * alone


_RAGGED = ragged_mask(5, 2, 4)


def _distilling(distillation: Any) -> Results:
    batch = written_batch()
    batch.logprobs = batch.logprobs - noise(*batch.logprobs.shape).abs()
    return {
        f"With an outcome weight of {weight}, the advantage": on_real_tokens(
            distillation(batch.model, weight)(batch), batch.completion_mask
        )
        for weight in (0.0, 0.5)
    }


EXERCISES = {
    "distillation": FromSource(
        _distilling,
        {
            "The sign is reversed. A token gains if the teacher finds it likelier.": (
                "return gaps",
                "return -gaps",
            ),
            "That is the teacher's log-probability alone. Subtract the student's.": (
                " - batch.logprobs",
                "",
            ),
            "Multiply GRPO's advantage by `outcome_weight`.": ("outcome_weight * ", ""),
        },
    ),
    "reverse_kl": Exercise(
        _reverse_kl,
        [
            (tensor([[[0.0, 0.0]]]), tensor([[[2.0, 0.0]]]), ragged_mask(1)),
            (noise(3, 5, 4).requires_grad_(), noise(3, 5, 4, seed=1), _RAGGED),
        ],
        {
            "That is the forward KL. Weight the log-ratios by the student's probabilities.": (
                lambda student, teacher, mask: _reverse_kl(teacher, student, mask)
            ),
            "Padding got into your mean. Index with `mask`.": (
                lambda student, teacher, mask: _reverse_kl(student, teacher, mask | True)
            ),
            "You summed over the positions. Take their mean.": (
                lambda student, teacher, mask: _reverse_kl(student, teacher, mask) * mask.sum()
            ),
        },
    ),
    "mean_update": Exercise(
        _mean_update,
        [(tensor([1.0, 0.0]), tensor([0.0, 0.0])), (noise(5), noise(5, seed=1))],
        {
            "You took a plain mean over the tokens. The student draws each with its own probability.": (
                lambda student, teacher: _mean_update(student, teacher, weighted=False)
            ),
            "Your credit is upside down. It is the teacher's log-probability less the student's.": (
                lambda student, teacher: -_mean_update(student, teacher)
            ),
        },
    ),
    "vote_error": Exercise(
        _vote_error,
        [(0.2, 3, 0.5), (0.3, 9, 0.2), (0.1, 1, 0.0)],
        {
            "You treated every error as independent. Shared ones survive any vote.": (
                lambda error, votes, shared: _vote_error(error, votes, 0.0)
            ),
            "That is the probability that *all* the critiques are wrong. A majority is enough.": (
                lambda error, votes, shared: shared * error + (1 - shared) * error**votes
            ),
        },
    ),
    "two_level_advantages": Exercise(
        _two_levels,
        [
            (tensor([1.0, 0.0]), tensor([[4.0, 0.0], [-1.0, 9.0]]), ragged_mask(2, 1)),
            (noise(3), noise(3, 5, seed=1), _RAGGED),
        ],
        {
            "You did not scale the step rewards. Divide by the largest in size.": _unscaled,
            "Padding got into your mean or your maximum. Index with `mask`.": _padding_counted,
            "Your episode level subtracts the whole group's mean. Leave the episode itself out.": (
                lambda rewards, steps, mask: _two_levels(
                    rewards * (1 - 1 / len(rewards)), steps, mask
                )
            ),
        },
    ),
}
