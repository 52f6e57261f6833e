"""DAPO (Yu et al., 2025, arXiv 2503.14476): GRPO with four fixes."""

from pydantic import Field

from course.credit.context import Context
from course.credit.episode_level.grpo import GRPO
from course.episodes import Episodes, PerEpisode, PerToken, concatenate
from course.functional.dapo import overlong_penalty
from course.functional.groups import group_sum, is_zero_variance
from course.functional.losses import aggregation_weights
from course.losses import LossSettings
from course.plumbing.options import Repeats, Share


class DAPO(GRPO):
    """GRPO with a higher clip, refilled batches, a token average and rules on length.

    The rules on length apply to text. A tabular episode's length is the task's doing.
    """

    loss = LossSettings(average="token", clip_high=0.28)
    never_reads_the_model = broadcasts = True

    max_rounds: Repeats = Field(
        8, description="how many batches to sample, at most, in search of groups with mixed results"
    )
    overlong_buffer: Share | None = Field(
        None,
        description="the share of the length limit over which the penalty grows; by default 0.2, "
        "and none in a TRL script",
    )
    mask_truncated: bool | None = Field(
        None,
        description="leave truncated completions out of the loss; by default true, and as "
        "`GRPOConfig` says in a TRL script",
    )
    dynamic_sampling: bool = Field(
        True, description="if false, sample once and keep the zero-variance groups"
    )

    def collect(self, context: Context) -> Episodes:
        """Sample until the batch is full of mixed groups, or settle for those found."""
        if not self.dynamic_sampling:
            return context.sample()
        kept = []
        missing = context.prompts
        for _ in range(self.max_rounds):
            episodes = context.sample(missing)
            mixed = ~is_zero_variance(episodes.success.float(), episodes.group_ids)
            if mixed.any():
                kept.append(episodes.select(mixed))
                missing -= len(episodes.group_ids[mixed].unique())
            if not missing:
                break
        return concatenate(kept) if kept else episodes

    def rewards(self, episodes: Episodes) -> PerEpisode:
        rewards = episodes.rewards
        share = 0.2 if self.overlong_buffer is None else self.overlong_buffer
        if share and episodes.completions is not None:
            buffer = share * episodes.max_tokens
            rewards = rewards + overlong_penalty(episodes.lengths, episodes.max_tokens, buffer)
        return episodes.per_episode(group_sum(rewards, episodes.episode_ids))

    def loss_weights(self, episodes: Episodes, context: Context) -> PerToken:
        mask = episodes.mask
        if self.mask_truncated is not False and episodes.completions is not None:
            mask = mask & ~episodes.truncated[:, None]
        return aggregation_weights(
            mask, self.loss.average, episodes.max_tokens, episodes.episode_ids
        )
