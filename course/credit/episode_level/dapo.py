"""DAPO (Yu et al., 2025, arXiv 2503.14476): GRPO with four fixes."""

from typing import Any

from torch import Tensor

from course.credit.context import Context
from course.credit.episode_level.grpo import GRPO
from course.credit.groups import PerEpisode, is_dead
from course.episodes import Episodes, PerToken, concatenate, sum_within
from course.errors import CourseError, require_flag, require_number, require_whole
from course.losses import LossSettings, average_weights
from course.plumbing.limits import MOST_REPEATS


def overlong_penalty(lengths: Tensor, max_tokens: int, buffer: float) -> Tensor:
    """Zero until `buffer` tokens before the limit, then falling in a line to -1 at the limit."""
    return ((max_tokens - buffer - lengths) / buffer).clamp(-1.0, 0.0)


class DAPO(GRPO):
    """GRPO with a higher clip, refilled batches, a token average and care for overlong replies.

    max_rounds        how many batches to sample, at most, in search of groups with mixed results
    overlong_buffer   the share of the length limit over which the penalty grows; by default
                      0.2, and none in a TRL script
    mask_truncated    leave replies that were cut short out of the loss; by default true, and
                      as `GRPOConfig` says in a TRL script
    dynamic_sampling  if false, sample once and keep the dead groups

    The two on length apply to text. A tabular episode's length is the task's doing.
    """

    loss = LossSettings(average="token", clip_high=0.28)
    never_reads_the_model = broadcasts = True

    def __init__(
        self,
        max_rounds: int = 8,
        overlong_buffer: float | None = None,
        mask_truncated: bool | None = None,
        dynamic_sampling: bool = True,
        **loss_options: Any,
    ) -> None:
        super().__init__(**loss_options)
        require_whole("max_rounds", max_rounds, 1, MOST_REPEATS)
        self._asked = overlong_buffer, mask_truncated
        overlong_buffer = 0.2 if overlong_buffer is None else overlong_buffer
        mask_truncated = True if mask_truncated is None else mask_truncated
        require_number("overlong_buffer", overlong_buffer, 0, 1)
        require_flag("mask_truncated", mask_truncated)
        require_flag("dynamic_sampling", dynamic_sampling)
        self.max_rounds, self.dynamic_sampling = max_rounds, dynamic_sampling
        self.overlong_buffer = overlong_buffer
        self.mask_truncated = mask_truncated

    def leave_to_trl(self, config: Any) -> None:
        buffer, masks = self._asked
        if buffer:
            raise CourseError(
                "Its overlong_buffer would change your rewards. Leave it out, and add "
                "trl.rewards.get_soft_overlong_punishment to reward_funcs."
            )
        if masks not in (None, config.mask_truncated_completions):
            raise CourseError(
                "Its mask_truncated belongs to the loss, which GRPOConfig sets. Set "
                f"mask_truncated_completions={self.mask_truncated} there."
            )
        self.overlong_buffer = 0.0
        self.mask_truncated = False

    def collect(self, context: Context) -> Episodes:
        """Sample until the batch is full of mixed groups, or settle for those found."""
        if not self.dynamic_sampling:
            return context.sample()
        kept, missing = [], context.prompts
        for _ in range(self.max_rounds):
            episodes = context.sample(missing)
            mixed = ~is_dead(episodes.success.float(), episodes.group_ids)
            if mixed.any():
                kept.append(episodes.select(mixed))
                missing -= len(episodes.group_ids[mixed].unique())
            if not missing:
                break
        return concatenate(kept) if kept else episodes

    @property
    def chooses_episodes(self) -> bool:
        return self.dynamic_sampling or type(self).collect is not DAPO.collect

    def rewards(self, episodes: Episodes) -> PerEpisode:
        rewards = episodes.rewards
        if self.overlong_buffer and episodes.replies is not None:
            buffer = self.overlong_buffer * episodes.max_tokens
            rewards = rewards + overlong_penalty(episodes.lengths, episodes.max_tokens, buffer)
        return episodes.per_episode(sum_within(rewards, episodes.episode_ids))

    def loss_weights(self, episodes: Episodes, context: Context) -> PerToken:
        mask = episodes.mask
        if self.mask_truncated and episodes.replies is not None:
            mask = mask & ~episodes.truncated[:, None]
        return average_weights(mask, self.loss.average, episodes.max_tokens, episodes.episode_ids)
