"""18 · Credit hidden in a model: the exercises' answers, and the mistakes that get a hint."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, tensor

from course.chapters.assembly import Assembly, Results, credit_of, written_chains
from course.chapters.exercise import Exercise, noise, ragged_mask
from course.credit import Context
from course.credit.distillation import Distill
from course.credit.episode_level.grpo import GRPO
from course.credit.further.implicit_rewards import implicit_credit, two_level_advantages
from course.credit.further.judged import min_form, voted_rewards
from course.episodes import Episodes, PerToken


class YourDistill(Distill):
    def __init__(self, outcome_weight: float = 0.0) -> None:
        super().__init__(outcome_weight=outcome_weight)

    def gaps(self, episodes: Episodes, context: Context) -> PerToken:
        return Distill().credit(episodes, context)

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return self.gaps(episodes, context) + self.outcome_weight * GRPO().credit(episodes, context)

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        return {"reverse_kl": -float(self.gaps(episodes, context)[episodes.mask].mean())}


class _Reversed(YourDistill):
    def gaps(self, episodes: Episodes, context: Context) -> PerToken:
        return -super().gaps(episodes, context)


class _TeacherAlone(YourDistill):
    def gaps(self, episodes: Episodes, context: Context) -> PerToken:
        return super().gaps(episodes, context) + episodes.logprobs


class _Unweighted(YourDistill):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return self.gaps(episodes, context) + GRPO().credit(episodes, context)


class _NegativeKL(YourDistill):
    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        return {"reverse_kl": -super().update(episodes, context)["reverse_kl"]}


def _trial(method: Any) -> Results:
    episodes, context = written_chains()
    method.outcome_weight = 0.5
    method.prepare(context)
    return {
        "The credit": credit_of(method, episodes, context),
        "The reverse KL": torch.tensor(float(method.update(episodes, context)["reverse_kl"])),
    }


WHOLE = Assembly(
    YourDistill,
    _trial,
    {
        "Your gap is upside down. A token that the teacher prefers earns credit.": _Reversed,
        "That is the teacher's log-probability alone. Subtract the student's.": _TeacherAlone,
        "Multiply GRPO's credit by `self.outcome_weight`.": _Unweighted,
        "The credit is right. The KL is the mean of *minus* the gap.": _NegativeKL,
    },
)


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


def _siblings(success: Tensor, group_ids: Tensor, itself: bool = False) -> Tensor:
    winners = (group_ids[:, None] == group_ids) & success
    winners = winners if itself else winners.fill_diagonal_(False)
    return winners.long().argmax(dim=1).where(winners.any(dim=1), -1)


def _outcome_loss(log_ratios: Tensor, mask: Tensor, success: Tensor, beta: float) -> Tensor:
    return F.binary_cross_entropy_with_logits(beta * (log_ratios * mask).sum(1), success.float())


def _vote_error(error: float, votes: int, shared: float) -> float:
    majorities = range(votes // 2 + 1, votes + 1)
    alone = sum(math.comb(votes, k) * error**k * (1 - error) ** (votes - k) for k in majorities)
    return shared * error + (1 - shared) * alone


_RAGGED = ragged_mask(5, 2, 4)
_CRITIQUES = tensor([[0, 1, 0, 1], [0, 1, 1, 1], [0, 1, 0, 1], [0, 0, 1, 1]]).bool()[:, None]

EXERCISES = {
    "YourDistill": WHOLE,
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
            "You took a plain mean over the tokens. The student draws each with its own chance.": (
                lambda student, teacher: _mean_update(student, teacher, weighted=False)
            ),
            "Your credit is upside down. It is the teacher's log-probability less the student's.": (
                lambda student, teacher: -_mean_update(student, teacher)
            ),
        },
    ),
    "winning_siblings": Exercise(
        _siblings,
        [
            (tensor([True, False, False, False]), tensor([0, 0, 1, 1])),
            (tensor([0, 1, 1, 0, 1, 0, 0]).bool(), tensor([4, 2, 4, 2, 4, 9, 9])),
        ],
        {
            "A completion was shown itself, which it need only copy. Leave out the diagonal.": (
                lambda success, group_ids: _siblings(success, group_ids, itself=True)
            ),
            "You took winners from other problems. Compare the group ids.": (
                lambda success, group_ids: _siblings(success, 0 * group_ids)
            ),
            "A row without a winning sibling got 0, which is a real row. Give it −1.": (
                lambda success, group_ids: _siblings(success, group_ids).clamp(min=0)
            ),
        },
    ),
    "outcome_loss": Exercise(
        _outcome_loss,
        [
            (tensor([[1.0, 1.0], [1.0, 9.0]]), ragged_mask(2, 1), tensor([True, False]), 0.5),
            (noise(3, 5).requires_grad_(), _RAGGED, tensor([False, True, True]), 2.0),
        ],
        {
            "Padding got into your sum.": (
                lambda ratios, mask, success, beta: _outcome_loss(
                    ratios, mask | True, success, beta
                )
            ),
            "You took each completion's mean log-ratio. Its implicit reward is their sum.": (
                lambda ratios, mask, success, beta: _outcome_loss(
                    ratios / mask.sum(1, keepdim=True), mask, success, beta
                )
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
            "That is the chance that *all* the critiques are wrong. A majority is enough.": (
                lambda error, votes, shared: shared * error + (1 - shared) * error**votes
            ),
        },
    ),
    "implicit_credit": Exercise(
        implicit_credit,
        [
            (tensor([[-0.1, -2.0]]), tensor([[-0.6, -1.0]]), 0.5),
            (noise(3, 5), noise(3, 5, seed=1), 2.0),
        ],
        {
            "A token that has become likelier should get positive credit.": (
                lambda new, old, beta: implicit_credit(old, new, beta)
            ),
            "That is the running total. Each token gets only its own log-ratio.": (
                lambda new, old, beta: implicit_credit(new, old, beta).cumsum(dim=1)
            ),
            "That is the bare log-ratio. Multiply it by β.": (
                lambda new, old, beta: implicit_credit(new, old, 1.0)
            ),
            "You divided by β. The reward is β times the log-ratio.": (
                lambda new, old, beta: implicit_credit(new, old, 1 / beta)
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
    "min_form": Exercise(
        min_form,
        [
            (tensor([[0.9, -0.8, -5.0]]), tensor([[True, True, False]]), 0.5),
            (noise(3, 5).tanh(), _RAGGED, 0.3),
        ],
        {
            "Your weights favour the best step. Negate the scores inside the softmax.": (
                lambda scores, mask, temperature: min_form(scores, mask, -temperature)
            ),
            "Padding takes part in your softmax. Set its logits to minus infinity first.": (
                lambda scores, mask, t: min_form(scores, torch.ones_like(mask), t) * mask
            ),
            "You returned the weights. Multiply them by the scores.": (
                lambda scores, mask, temperature: min_form(scores, mask, temperature) / scores
            ),
        },
    ),
    "voted_rewards": Exercise(
        voted_rewards,
        [(tensor([1.0]), _CRITIQUES), (tensor([1.0, 0.0]), noise(3, 2, 5) > 0)],
        {
            "One critique was enough to flag a step. It needs more than half.": (
                lambda rewards, flags: voted_rewards(rewards, flags.any(dim=0, keepdim=True))
            ),
            "You flagged a step on a tied vote. It needs more than half.": (
                lambda rewards, flags: 2 * rewards[:, None] - 1.0 * (flags.float().mean(0) >= 0.5)
            ),
            "The outcome counts twice, so that a right answer outweighs a flagged step.": (
                lambda rewards, flags: voted_rewards(rewards / 2, flags)
            ),
        },
    ),
}
