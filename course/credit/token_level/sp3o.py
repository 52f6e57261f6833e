"""SP³O (Li et al., 2026, arXiv 2609.18708): PPO whose critic is trained at a few positions."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from course.credit.context import Context
from course.credit.token_level.ppo import PPO, along_episodes
from course.episodes import Episodes, TokenMask
from course.errors import CourseError, require_number, require_whole
from course.plumbing.limits import MOST_REPEATS

ANCHORS = (0.3, 0.6, 0.9)
TAIL_FROM = 0.75  # Of the length limit: the paper's 6,144 tokens of 8,192.


def require_ratios(ratios: object) -> None:
    if not isinstance(ratios, list | tuple) or not ratios:
        raise CourseError(
            f"anchors must be a list of ratios such as [0.3,0.6,0.9], but it is {ratios!r}."
        )
    for ratio in ratios:
        require_number("An anchor is a share of the reply's length, so it", ratio, 0, 1)
    if list(ratios) != sorted(set(ratios)):
        raise CourseError(f"anchors must rise, with no repeats. Use {sorted(set(ratios))}.")


def anchor_mask(
    mask: TokenMask,
    ratios: Sequence[float] = ANCHORS,
    tail_ratio: float | None = None,
    tail_min_length: int = 1,
) -> TokenMask:
    """Mark the valid position at each share of a row's length. Halves round to the even one."""
    require_ratios(ratios)
    last = (mask.sum(dim=1, keepdim=True) - 1).double()
    shares = torch.tensor(ratios, dtype=torch.float64)
    # Only a ratio of 1, or the tail, may take the last position of a longer row.
    places = torch.minimum((last * shares).round(), (last - (shares < 1).long()).clamp(min=0))
    if tail_ratio is not None:
        require_number("tail_ratio", tail_ratio, 0, 1)
        require_whole("tail_min_length", tail_min_length, 1)
        tail = torch.where(last + 1 >= tail_min_length, (last * tail_ratio).round(), -1)
        places = torch.cat([places, tail], dim=1)
    return mask & ((mask.cumsum(dim=1) - 1)[:, :, None] == places[:, None]).any(dim=2)


def random_anchor_mask(mask: TokenMask, count: int, seed: int) -> TokenMask:
    """Mark `count` different valid positions of each row, or all of a shorter row's."""
    lots = torch.rand(mask.shape, generator=torch.Generator().manual_seed(seed)) + ~mask
    return mask & (lots.argsort(dim=1).argsort(dim=1) < count)


class SP3O(PPO):
    """PPO with a critic that is trained only at a few anchors in each reply.

    anchors          their places, as shares of the reply's length
    tail_anchor      one more for long replies; null for no such anchor
    tail_min_length  the tokens that make a reply long; by default 75% of the limit
    random_anchors   if not 0, use this many random positions instead: the paper's ablation

    The warm-up supervises every position. Other options are PPO's.
    """

    def __init__(
        self,
        anchors: Sequence[float] = ANCHORS,
        tail_anchor: float | None = 0.95,
        tail_min_length: int | None = None,
        random_anchors: int = 0,
        critic_warmup: int = 20,
        pool_critic_loss: bool = False,
        whiten: bool = False,
        **ppo_options: Any,
    ) -> None:
        super().__init__(
            critic_warmup=critic_warmup,
            pool_critic_loss=pool_critic_loss,
            whiten=whiten,
            **ppo_options,
        )
        require_ratios(anchors)
        if tail_anchor is not None:
            require_number("tail_anchor", tail_anchor, 0, 1)
        if tail_min_length is not None:
            require_whole("tail_min_length", tail_min_length, 1)
        require_whole("random_anchors", random_anchors, 0, MOST_REPEATS)
        self.anchors, self.random_anchors = tuple(anchors), random_anchors
        self.tail_anchor, self.tail_min_length = tail_anchor, tail_min_length

    def supervised(self, episodes: Episodes, context: Context) -> TokenMask:
        if context.step < self.critic_warmup:
            return episodes.mask
        long = self.tail_min_length or math.ceil(TAIL_FROM * episodes.max_tokens)

        def mark(mask: TokenMask) -> TokenMask:
            if self.random_anchors:
                return random_anchor_mask(mask, self.random_anchors, context.rng.getrandbits(63))
            return anchor_mask(mask, self.anchors, self.tail_anchor, long)

        # An agent's anchors are spread over its whole episode, and not over each command.
        if episodes.turns.any():
            return along_episodes(episodes, mark, episodes.mask)
        return mark(episodes.mask)
