"""GRPO, and the methods that change its baseline, its loss or its choice of groups."""

import math
from abc import abstractmethod

import torch
from jaxtyping import Bool
from pydantic import Field
from torch import Tensor

from course.credit.context import Context
from course.credit.method import Method
from course.episodes import Episodes, PerEpisode, PerToken
from course.errors import CourseError
from course.functional.dr_grpo import dr_grpo_advantages
from course.functional.groups import (
    group_index,
    group_sizes,
    group_std,
)
from course.functional.grpo import grpo_advantages
from course.functional.rloo import rloo_advantages
from course.losses import LossSettings
from course.plumbing.options import Share


class GroupMethod(Method):
    """Give all the tokens of an episode one number, found by comparing it with its group."""

    @abstractmethod
    def advantages(self, rewards: PerEpisode, group_ids: Tensor) -> PerEpisode: ...

    def rewards(self, episodes: Episodes) -> PerEpisode:
        return episodes.per_episode(episodes.returns)

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        group_ids = episodes.per_episode(episodes.group_ids)
        if (group_sizes(group_ids) == 1).any():
            raise CourseError(
                f"{type(self).__name__} compares episodes on the same problem, but here is a "
                "group of one. Use a group size of at least 2."
            )
        return episodes.broadcast(self.advantages(self.rewards(episodes), group_ids))


class GRPO(GroupMethod):
    """Standardise each group's rewards and broadcast them."""

    loss = LossSettings(average="sequence")
    never_reads_the_model = broadcasts = True

    def advantages(self, rewards: PerEpisode, group_ids: Tensor) -> PerEpisode:
        return grpo_advantages(rewards, group_ids)


# REINFORCE leave-one-out (Kool et al., 2019; Ahmadian et al., 2024, arXiv 2402.14740).


class RLOO(GroupMethod):
    """Use the other episodes' mean reward as the baseline, which adds no bias."""

    # The paper sums over tokens. Dividing that by a constant only rescales the gradient.
    loss = LossSettings(average="constant")
    never_reads_the_model = broadcasts = True

    def advantages(self, rewards: PerEpisode, group_ids: Tensor) -> PerEpisode:
        return rloo_advantages(rewards, group_ids)


# Dr. GRPO (Liu et al., 2025, arXiv 2503.20783).


class DrGRPO(GroupMethod):
    """GRPO without its divisions by the group's spread and the completion's length."""

    loss = LossSettings(average="constant")
    never_reads_the_model = broadcasts = True

    def advantages(self, rewards: PerEpisode, group_ids: Tensor) -> PerEpisode:
        return dr_grpo_advantages(rewards, group_ids)


# Group Sequence Policy Optimization (Zheng et al., 2025, arXiv 2507.18071).


class GSPO(GRPO):
    """GRPO with one ratio for a whole completion: the geometric mean of its tokens' ratios."""

    departs = "Ours is the form with a gradient for each token, as in verl."
    # A mean over many tokens moves far less than one token's ratio, and so the clip is narrow.
    loss = LossSettings(average="sequence", ratio="reply", clip_low=3e-4, clip_high=4e-4)
    never_reads_the_model = broadcasts = True


# CISPO, from the report on MiniMax-M1 (2025, arXiv 2506.13585), as TRL has it.


class CISPO(GRPO):
    """GRPO in which the ratio is a capped weight, so that no token loses its gradient."""

    departs = "As in TRL, the weight has a ceiling and no floor."
    loss = LossSettings(average="token", clipping="cispo", clip_high=4.0)
    never_reads_the_model = broadcasts = True


# StarPO's filter (Wang et al., 2025, RAGEN, arXiv 2504.20073), in front of GRPO.


def most_varied(rewards: PerEpisode, group_ids: Tensor, keep: float) -> Bool[Tensor, " episodes"]:
    """Mark the episodes of the groups whose rewards vary most. Ties go to the earlier group."""
    index = group_index(group_ids)
    stds = torch.zeros(int(index.max()) + 1).scatter(0, index, group_std(rewards, index).float())
    count = max(1, math.ceil(keep * len(stds)))
    return torch.isin(index, stds.argsort(descending=True, stable=True)[:count])


class StarPO(GRPO):
    """GRPO on only those groups whose rewards vary most."""

    default_task = "text_world"

    keep: Share = Field(
        0.25, description="the share of groups to learn from, rounded up; all of them are paid for"
    )

    def collect(self, context: Context) -> Episodes:
        episodes = context.sample()
        group_ids = episodes.per_episode(episodes.group_ids)
        kept = most_varied(self.rewards(episodes), group_ids, self.keep)
        return episodes.select(kept[group_index(episodes.episode_ids)])


# Agent Lightning (2025, arXiv 2508.03680), as its code has it.


class AgentLightning(GRPO):
    """One row for each call of the model, with its episode's advantage: the same as our GRPO."""

    departs = (
        "Our episodes always have a row for each turn, so this is the same arithmetic as `grpo`."
    )
    default_task = "text_world"
