"""The whole method that the student builds, and the mistakes that get a hint."""

import zlib
from typing import Any

import torch
from torch import Tensor

from course.chapters.assembly import Assembly, Results, credit_of, written_chains
from course.credit import Context, Method
from course.credit.advantages import whiten
from course.credit.segment_level.rredcot import potential_changes
from course.episodes import Episodes, PerToken
from course.losses import LossSettings
from course.policies import Prefixes


class YourVinePPO(Method):
    loss = LossSettings(average="token")

    def __init__(self, rollouts: int = 9) -> None:
        super().__init__()
        self.rollouts = rollouts

    def values(self, episodes: Episodes, context: Context) -> Tensor:
        real = episodes.step_lengths > 0
        rewards = context.rollouts(episodes, Prefixes.before_steps(episodes), self.rollouts)
        return torch.zeros(real.shape).masked_scatter(real, rewards.mean(dim=1))

    def advantages(self, episodes: Episodes, context: Context) -> Tensor:
        return potential_changes(
            self.values(episodes, context), episodes.rewards, episodes.step_lengths
        )

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return whiten(episodes.spread(self.advantages(episodes, context)), episodes.mask)


class _Unwhitened(YourVinePPO):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return episodes.spread(self.advantages(episodes, context))


class _WhitensSteps(YourVinePPO):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return episodes.spread(
            whiten(self.advantages(episodes, context), episodes.step_lengths > 0)
        )


class _OnlyABaseline(YourVinePPO):
    def advantages(self, episodes: Episodes, context: Context) -> Tensor:
        return episodes.rewards[:, None] - self.values(episodes, context)


class _FixedCount(YourVinePPO):
    def values(self, episodes: Episodes, context: Context) -> Tensor:
        return YourVinePPO(9).values(episodes, context)


class _ScriptedRollouts(Context):
    """A prefix always has the same endings, in whatever order they are asked for."""

    def rollouts(self, episodes: Episodes, prefixes: Prefixes, count: int, *_: Any) -> Tensor:
        places = zip(prefixes.rows.tolist(), prefixes.positions.tolist(), strict=True)
        texts = [str(episodes.tokens[row, :position].tolist()) for row, position in places]
        lots = [[zlib.crc32(f"{k}{text}".encode()) % 3 for k in range(count)] for text in texts]
        return (torch.tensor(lots) > 0).float()


def _trial(method: Any) -> Results:
    episodes, context = written_chains()
    method.rollouts, context = 5, _ScriptedRollouts(context.task, context.policy)
    return {
        "The result of `values`": method.values(episodes, context),
        "The credit": credit_of(method, episodes, context),
    }


WHOLE = Assembly(
    YourVinePPO,
    _trial,
    {
        "The advantages are right. Now whiten them.": _Unwhitened,
        "You whitened the steps. Spread them first, so that every token counts.": _WhitensSteps,
        "You used the values only as baselines. Take differences of neighbours.": _OnlyABaseline,
        "You always take 9 rollouts. Use `self.rollouts`.": _FixedCount,
    },
)
