"""The whole method that the student builds, and the mistakes that get a hint."""

from typing import Any

from torch import Tensor

from course.chapters.assembly import Assembly, Results, credit_of, played_errands, slopes_of
from course.chapters.exercise import noise
from course.credit import AgentPRM, Context, Timeline, grpo_advantages
from course.credit.groups import centred
from course.credit.timeline import as_turns, last_steps
from course.episodes import Episodes, PerToken


class YourAgentPRM(AgentPRM):
    def __init__(self, problems: int = 16, updates: int = 64) -> None:
        super().__init__(problems, updates)

    def prepare(self, context: Context) -> None:
        super().prepare(context)
        self.fit(context)


class _PromiseAlone(YourAgentPRM):
    def scorer_loss(self, scores: Tensor, batch: Timeline) -> Tensor:
        return AgentPRM(progress_weight=0).scorer_loss(scores, batch)


class _RealReward(YourAgentPRM):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        turns = Timeline(episodes)
        return episodes.broadcast(centred(turns.returns, turns.group_ids))


class _LastColumn(YourAgentPRM):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        turns = Timeline(episodes)
        scores = turns.gather(context.step_scores(self.scorer, episodes))
        return episodes.broadcast(centred(scores[:, -1], turns.group_ids))


class _Standardises(YourAgentPRM):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        turns = Timeline(episodes)
        scores = last_steps(turns.gather(context.step_scores(self.scorer, episodes)), turns.mask)
        return episodes.broadcast(grpo_advantages(scores, turns.group_ids))


def _trial(method: Any) -> Results:
    episodes, context = played_errands()
    turns = Timeline(as_turns(episodes))
    method.scorer, method.is_fitted = lambda shown: noise(len(shown), 1).sigmoid(), True
    scores = turns.gather(method.scorer(episodes)).requires_grad_()
    loss = method.scorer_loss(scores, turns)
    return {
        "The scorer's loss": loss,
        "Its gradient, times 100,": slopes_of(loss, scores),
        "The credit": credit_of(method, turns.episodes, context),
    }


WHOLE = Assembly(
    YourAgentPRM,
    _trial,
    {
        "The loss on progress is missing.": _PromiseAlone,
        "Your credit uses the real reward. Here only the scorer may judge.": _RealReward,
        "You read the last column, which is padding in a short episode.": _LastColumn,
        "Do not divide by the spread. Among failures it is only the scorer's noise.": _Standardises,
    },
)
