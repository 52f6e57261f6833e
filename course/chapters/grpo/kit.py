"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.grpo.figures import flip_the_rewards
from course.losses import LossSettings, policy_loss

__all__ = ["LossSettings", "flip_the_rewards", "policy_loss"]
