"""The whole method that the student builds, and the mistakes that get a hint."""

from typing import Any

from course.chapters.assembly import Assembly, Results, credit_of
from course.credit import GRPO, TEMPO, Context
from course.credit.groups import group_spreads
from course.episodes import Episodes, PerToken
from course.policies import TablePolicy
from course.tasks import ForkChain


class YourTEMPO(TEMPO):
    pass


class _ChangesAlone(TEMPO):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return super().credit(episodes, context) - GRPO().credit(episodes, context)


class _Undivided(TEMPO):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        spreads = group_spreads(episodes.rewards, episodes.group_ids)[episodes.group_ids, None]
        return super().credit(episodes, context) * spreads


class _OneTree(TEMPO):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        pooled = episodes.select(slice(None))
        pooled.group_ids.zero_()
        return super().credit(pooled, context)


def _trial(method: Any) -> Results:
    chain = ForkChain(4, forks=4)
    context = Context(task := chain.as_task(), TablePolicy(task, chain.logits(0.8)), 3, 6)
    return {"The credit": credit_of(method, context.sample(), context)}


WHOLE = Assembly(
    YourTEMPO,
    _trial,
    {
        "Those are the changes in value. Add the reward minus its group's mean.": _ChangesAlone,
        "Divide by the standard deviation of the group's rewards.": _Undivided,
        "You built one tree for the batch. Each group needs its own.": _OneTree,
    },
)
