"""12 · AgentPRM: the exercises' answers, and the mistakes that get a hint."""

from typing import Any

import torch
from torch import Tensor, tensor

from course.chapters.assembly import Assembly, Results, credit_of, played_errands, slopes_of
from course.chapters.exercise import Exercise, noise
from course.credit import Context, Timeline, grpo_advantages
from course.credit.agentprm import AgentPRM
from course.credit.timeline import as_turns
from course.episodes import Episodes, PerToken
from course.functional.agentprm import (
    last_scores,
    previous,
    progress_loss,
    promise_loss,
    promise_targets,
)
from course.functional.gae import discounted_sums
from course.functional.groups import centred


class YourAgentPRM(AgentPRM):
    def __init__(self, problems: int = 16, updates: int = 64) -> None:
        super().__init__(problems=problems, updates=updates)

    def prepare(self, context: Context) -> None:
        super().prepare(context)
        self.fit(context)


class _PromiseAlone(YourAgentPRM):
    def prm_loss(self, scores: Tensor, batch: Timeline) -> Tensor:
        return AgentPRM(progress_weight=0).prm_loss(scores, batch)


class _RealReward(YourAgentPRM):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        turns = Timeline(episodes)
        return episodes.broadcast(centred(turns.returns, turns.group_ids))


class _LastColumn(YourAgentPRM):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        turns = Timeline(episodes)
        scores = turns.gather(context.step_scores(self.prm, episodes))
        return episodes.broadcast(centred(scores[:, -1], turns.group_ids))


class _Standardises(YourAgentPRM):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        turns = Timeline(episodes)
        scores = last_scores(turns.gather(context.step_scores(self.prm, episodes)), turns.mask)
        return episodes.broadcast(grpo_advantages(scores, turns.group_ids))


def _trial(method: Any) -> Results:
    episodes, context = played_errands()
    turns = Timeline(as_turns(episodes))
    method.prm, method.is_fitted = lambda shown: noise(len(shown), 1).sigmoid(), True
    scores = turns.gather(method.prm(episodes)).requires_grad_()
    loss = method.prm_loss(scores, turns)
    return {
        "The PRM's loss": loss,
        "Its gradient, times 100,": slopes_of(loss, scores),
        "The credit": credit_of(method, turns.episodes, context),
    }


WHOLE = Assembly(
    YourAgentPRM,
    _trial,
    {
        "The loss on progress is missing.": _PromiseAlone,
        "Your credit uses the real reward. Here only the PRM may judge.": _RealReward,
        "You read the last column, which is padding in a short episode.": _LastColumn,
        "Do not divide by the spread. Among failures it is only the PRM's noise.": _Standardises,
    },
)


def _whole(values: Tensor) -> Tensor:
    return torch.ones(1, len(values), dtype=torch.bool)


def _targets(scores: Tensor, outcome: float, lam: float) -> Tensor:
    return promise_targets(scores[None], tensor([outcome]), _whole(scores), lam)[0]


def _outcome_added(scores: Tensor, outcome: float, lam: float) -> Tensor:
    return _targets(scores, outcome + float(scores[-1]), lam)


def _forward_looking(scores: Tensor, outcome: float, lam: float) -> Tensor:
    following = torch.cat([scores[1:-1], tensor([outcome, outcome])])
    return discounted_sums((following - scores)[None], lam)[0] + scores


def _promise(scores: Tensor, targets: Tensor) -> Tensor:
    return promise_loss(scores[None], targets[None], _whole(scores))


def _progress(scores: Tensor, targets: Tensor, by_advantage: bool) -> Tensor:
    reading = "advantage" if by_advantage else "label_difference"
    return progress_loss(scores[None], targets[None], _whole(scores), reading)


def _with_first_step(scores: Tensor, targets: Tensor, by_advantage: bool) -> Tensor:
    first = (scores[0] - targets[0].detach()) ** 2 / len(scores)
    return _progress(scores, targets, by_advantage) + first


def _advantage_not_detached(scores: Tensor, targets: Tensor, by_advantage: bool) -> Tensor:
    if not by_advantage:
        return _progress(scores, targets, False)
    return (scores - targets)[1:].square().sum() / len(scores)


def _lasts(scores: Tensor, lengths: Tensor) -> Tensor:
    return scores.gather(1, lengths[:, None] - 1)[:, 0]


def _real(scores: Tensor, lengths: Tensor) -> Tensor:
    return torch.arange(scores.shape[1]) < lengths[:, None]


def _gains(scores: Tensor) -> Tensor:
    return scores - previous(scores)


_SCORES = tensor([0.5, 0.4, 0.7, 0.8])
_LEARNED = noise(6).sigmoid().requires_grad_()

EXERCISES = {
    "promise_targets": Exercise(
        _targets,
        [(_SCORES, 1.0, 0.5), (noise(6).sigmoid(), 0.0, 0.95), (noise(3).sigmoid(), 0.4, 0.2)],
        {
            "Your last target is the outcome plus the last score, which counts the outcome twice. "
            "It is the outcome alone.": _outcome_added,
            "You have swapped λ and 1 − λ. At λ = 1 every target should be the outcome.": (
                lambda scores, outcome, lam: _targets(scores, outcome, 1 - lam)
            ),
            "You mixed in the next step's score, as chapter 06's GAE would. Here a step's target "
            "mixes in its own.": _forward_looking,
        },
    ),
    "promise_loss": Exercise(
        _promise,
        [
            (_SCORES.clone().requires_grad_(), torch.ones(4)),
            (_LEARNED, noise(6, seed=1).requires_grad_()),
        ],
        {
            "The factor ½ is missing.": lambda scores, targets: 2 * _promise(scores, targets),
            "Your gradient flows into the targets, so the model could lower the loss by moving "
            "them. Detach them.": lambda scores, targets: (scores - targets).square().mean() / 2,
        },
    ),
    "progress_loss": Exercise(
        _progress,
        [
            (_SCORES.clone().requires_grad_(), torch.ones(4), False),
            (_LEARNED, noise(6, seed=1), False),
            (_LEARNED, noise(6, seed=2), True),
        ],
        {
            "You gave the first step a predecessor with score 0. It has none: leave it out.": (
                _with_first_step
            ),
            "You divided by the number of differences. Divide by the number of steps, as the "
            "promise loss does.": lambda scores, targets, by_advantage: (
                _progress(scores, targets, by_advantage) * len(scores) / (len(scores) - 1)
            ),
            "The advantage is a target, and contains the previous score. Detach it, or that score "
            "cancels out of the gradient.": _advantage_not_detached,
        },
    ),
    "pick_best": Exercise(
        lambda scores, lengths: _lasts(scores, lengths).argmax(),
        [
            (tensor([[0.9, 0.8, 0.1], [0.2, 0.6, 0.0], [0.5, 0.5, 0.5]]), tensor([3, 2, 3])),
            (tensor([[0.1, 0.9, 0.0], [0.4, 0.4, 0.4], [0.6, 0.7, 0.0]]), tensor([2, 3, 2])),
        ],
        {
            "You read the last column, which for a short episode is padding.": (
                lambda scores, lengths: scores[:, -1].argmax()
            ),
            "You combined the scores of all the steps. Each already predicts the outcome, and the "
            "last knows most.": lambda scores, lengths: (
                (scores * _real(scores, lengths)).sum(dim=1) / lengths
            ).argmax(),
            "You took each episode's highest score. An episode can throw its promise away.": (
                lambda scores, lengths: scores.amax(dim=1).argmax()
            ),
        },
    ),
    "YourAgentPRM": WHOLE,
}
