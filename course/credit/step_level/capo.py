"""CAPO (2025, arXiv 2508.02298), from its figure and summaries."""

from typing import Any

import torch
from jaxtyping import Bool
from torch import Tensor

from course.credit.companions import Judged
from course.credit.context import Context
from course.credit.episode_level.grpo import grpo_advantages
from course.credit.groups import PerEpisode, over_steps
from course.credit.timeline import Along, steps_of
from course.episodes import Episodes, PerToken
from course.errors import require_whole
from course.plumbing.limits import MOST_REPEATS


def voted_rewards(rewards: PerEpisode, flags: Bool[Tensor, "votes episodes steps"]) -> Along:
    """Twice the outcome, minus 1 for a step that more than half of the critiques flag."""
    return 2 * rewards[:, None] - (flags.float().mean(dim=0) > 0.5).float()


class CAPO(Judged):
    """Lower the reward of the steps that a vote of critiques finds wrong.

    votes  critiques of each episode
    """

    departs = "We found no normalisation, so standardising over a group's tokens is our choice."

    def __init__(self, votes: int = 4, **options: Any) -> None:
        super().__init__(**options)
        require_whole("votes", votes, 1, MOST_REPEATS)
        self.votes = votes

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        steps = steps_of(episodes, context.task)
        flags = torch.stack([self.chances(steps, context) < 0.5 for _ in range(self.votes)])
        rewards = steps.spread(voted_rewards(steps.returns, flags))
        return over_steps(grpo_advantages, rewards, episodes.mask, episodes.group_ids)
