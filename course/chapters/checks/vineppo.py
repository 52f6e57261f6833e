"""07 · VinePPO: the exercises' answers, and the mistakes that get a hint."""

import zlib
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, tensor

from course.chapters.assembly import Assembly, Results, credit_of, written_chains
from course.chapters.exercise import Exercise, noise, ragged_mask
from course.chapters.shared_cases import potential_changes
from course.credit import Context
from course.credit.method import Method
from course.episodes import Episodes, PerToken
from course.functional.gae import whiten
from course.functional.vineppo import advantage_variance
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
    """A prefix always has the same rollouts, in whatever order they are asked for."""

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


def _flags(*rows: list[int]) -> Tensor:
    return tensor(rows).bool()


EXERCISES = {
    "number_the_steps": Exercise(
        lambda breaks: breaks.cumsum(dim=1) - breaks.long(),
        [(_flags([0, 1, 0, 0, 1, 0]),), (noise(3, 7) > 0.3,)],
        {
            "Your line break opens the next step, as in VinePPO's own code. Ours ends its step: "
            "count only the breaks before each token.": lambda breaks: breaks.cumsum(dim=1),
            "You counted down the rows. Count along each completion, with `dim=1`.": (
                lambda breaks: breaks.cumsum(dim=0) - breaks.long()
            ),
        },
    ),
    "rollout_values": Exercise(
        lambda rewards, finished: (rewards * finished).mean(dim=1),
        [
            (tensor([[1.0, 0.0, 1.0, 1.0]]), _flags([1, 1, 1, 0])),
            (noise(3, 5).sigmoid(), ragged_mask(5, 1, 3)),
        ],
        {
            "You dropped the unfinished rollouts, which flatters a state that tends to ramble. "
            "They count as 0 and stay in the denominator.": (
                lambda rewards, finished: (rewards * finished).sum(1) / finished.sum(1)
            ),
            "An unfinished rollout earns nothing, whatever is in `rewards`.": (
                lambda rewards, finished: rewards.mean(dim=1)
            ),
        },
    ),
    "vine_advantages": Exercise(
        potential_changes,
        [
            (tensor([[0.5, 0.75, 0.25]]), tensor([0.0]), tensor([[5, 5, 4]])),
            (noise(3, 4), noise(3, seed=1), ragged_mask(4, 1, 3) * 5),
        ],
        {
            "That is the reward minus each value, which charges a step for all that came after "
            "it. Take the difference of neighbouring values.": (
                lambda v, rewards, lengths: (rewards[:, None] - v) * (lengths > 0)
            ),
            "You put the reward in the last column, but a short completion's last step comes "
            "earlier.": (
                lambda v, rewards, lengths: (
                    torch.cat([v, rewards[:, None]], 1).diff() * (lengths > 0)
                )
            ),
            "You divided by the step's length. Each of its tokens gets the whole advantage.": (
                lambda v, rewards, lengths: (
                    potential_changes(v, rewards, lengths) / lengths.clamp(min=1)
                )
            ),
        },
    ),
    "advantage_variance": Exercise(
        advantage_variance,
        [(tensor([0.5, 0.9]), 1), (noise(5).sigmoid(), 9)],
        {
            "An advantage is a difference of two estimates, and you counted only the first.": (
                lambda v, k: v * (1 - v) / k
            ),
            "Variances add, even when the estimates are subtracted.": (
                lambda v, k: (F.pad((v * (1 - v))[1:], (0, 1)) - v * (1 - v)) / k
            ),
            "The variance falls as 1/K. It is the standard deviation that falls as its root.": (
                lambda v, k: advantage_variance(v, 1) / k**0.5
            ),
        },
    ),
    "YourVinePPO": WHOLE,
}
