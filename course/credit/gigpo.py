"""GiGPO (Feng et al., 2025, arXiv 2505.10978). Its rule is `functional.gigpo`."""

from typing import Literal

import torch
from pydantic import Field

from course.credit.context import Context
from course.credit.method import Method
from course.credit.timeline import Timeline, as_turns, observations_of
from course.episodes import Episodes, PerToken
from course.errors import CourseError
from course.functional.gigpo import anchor_groups, gigpo_advantages
from course.functional.groups import group_sizes
from course.losses import LossSettings
from course.plumbing.options import NonNegative, Share
from course.tasks.tabular import TabularTask


class GiGPO(Method):
    """Add to each episode's advantage that of each turn among turns with the same observation."""

    default_task = "text_world"
    loss = LossSettings(average="token", dual_clip=3.0)
    never_reads_the_model = True
    only_reports = True

    gamma: Share = Field(0.95, description="the discount in a turn's return")
    omega: NonNegative = Field(1.0, description="the weight of the step advantage")
    mode: Literal["mean_std_norm", "mean_norm"] = Field(
        "mean_std_norm", description="whether both levels are divided by a standard deviation"
    )
    similarity: Share | None = Field(
        None, description="match observations that are at least this alike, in place of equal ones"
    )
    baseline: Literal["episodes", "turns"] = Field(
        "episodes",
        description='statistics over "episodes", as in the paper, or "turns", as in its code',
    )
    invalid_penalty: NonNegative = Field(
        0.0, description="taken from both levels' scores on a turn whose action was invalid"
    )
    episode_weight: NonNegative = Field(
        1.0, description="the weight of the episode advantage; 0 for the paper's ablation"
    )

    def prepare(self, context: Context) -> None:
        if self.similarity is not None and isinstance(context.task, TabularTask):
            raise CourseError("similarity compares texts, and a table has none. Leave it unset.")

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        turns = Timeline(as_turns(episodes))
        is_valid = episodes.reward_parts.get("valid", torch.ones(len(episodes))).nan_to_num(1.0)
        advantages = gigpo_advantages(
            turns.rewards,
            observations_of(turns, context.task),
            turns.group_ids,
            turns.mask,
            gamma=self.gamma,
            omega=self.omega,
            mode=self.mode,
            similarity=self.similarity,
            baseline=self.baseline,
            penalties=self.invalid_penalty * (1 - turns.gather(is_valid)),
            episode_weight=self.episode_weight,
        )
        return turns.spread(advantages)

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        """A turn that matches no other gets no step advantage, and so only what GRPO gives."""
        turns = Timeline(as_turns(episodes))
        seen = [text for own in observations_of(turns, context.task) for text in own]
        groups = turns.group_ids.repeat_interleave(turns.mask.sum(dim=1)).tolist()
        sizes = group_sizes(anchor_groups(seen, groups, self.similarity))
        return {"matched_turns": float((sizes > 1).float().mean())}
