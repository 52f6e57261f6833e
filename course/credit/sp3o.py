"""SP³O (Li et al., 2026, arXiv 2609.18708). Its rule is `functional.sp3o`."""

import math
from collections.abc import Sequence

from pydantic import Field

from course.credit.context import Context
from course.credit.ppo import PPO, along_episodes
from course.episodes import Episodes, TokenMask
from course.functional.sp3o import ANCHORS, anchor_mask, random_anchor_mask, require_ratios
from course.plumbing.limits import MAX_REPEATS
from course.plumbing.options import Share

TAIL_FROM = 0.75  # Of the length limit: the paper's 6,144 tokens of 8,192.


class SP3O(PPO):
    """PPO with a critic that is trained only at a few anchors in each completion.

    The warm-up supervises every position.
    """

    anchors: Sequence[float] = Field(
        ANCHORS, description="their places, as shares of the completion's length"
    )
    tail_anchor: Share | None = Field(
        0.95, description="one more for long completions; null for no such anchor"
    )
    tail_min_length: int | None = Field(
        None,
        ge=1,
        description="the tokens that make a completion long; by default 75% of the limit",
    )
    random_anchors: int = Field(
        0,
        ge=0,
        le=MAX_REPEATS,
        description="if not 0, use this many random positions instead: the paper's ablation",
    )
    critic_warmup = 20
    pool_critic_loss = False
    whiten = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_ratios(self.anchors)

    def supervised(self, episodes: Episodes, context: Context) -> TokenMask:
        if context.step < self.critic_warmup:
            return episodes.mask
        long = self.tail_min_length or math.ceil(TAIL_FROM * episodes.max_tokens)

        def mark(mask: TokenMask) -> TokenMask:
            if self.random_anchors:
                return random_anchor_mask(mask, self.random_anchors, context.rng.getrandbits(63))
            return anchor_mask(mask, self.anchors, self.tail_anchor, long)

        # An agent's anchors are spread over its whole episode, and not over each action.
        if episodes.turns.any():
            return along_episodes(episodes, mark, episodes.mask)
        return mark(episodes.mask)
