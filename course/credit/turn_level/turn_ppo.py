"""Turn-PPO (2025, arXiv 2512.17008), from summaries."""

from typing import Any

import torch

from course.credit.advantages import gae
from course.credit.context import Context
from course.credit.timeline import steps_of
from course.credit.token_level.ppo import PPO
from course.episodes import Episodes, PerToken, TokenMask


class TurnPPO(PPO):
    """PPO in which a whole turn is one action, with one value and one advantage."""

    departs = (
        "It clips one ratio for a whole turn. Ours does so only with `ratio=reply`, which matters "
        "from the second update on a batch."
    )
    default_task = "text_world"

    def __init__(self, lam: float = 0.9, gamma: float = 0.99, **options: Any) -> None:
        super().__init__(lam=lam, gamma=gamma, **options)

    def estimate(self, episodes: Episodes, values: PerToken, context: Context) -> PerToken:
        turns = steps_of(episodes, context.task)
        before = turns.at_starts(values)
        return turns.spread(gae(turns.rewards, before, turns.mask, self.gamma, self.lam))

    def supervised(self, episodes: Episodes, context: Context) -> TokenMask:
        cut = steps_of(episodes, context.task).episodes
        return episodes.mask & (cut.spread(cut.step_starts) == torch.arange(cut.mask.shape[1]))
