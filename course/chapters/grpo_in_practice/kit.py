"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.grpo_in_practice.figures import push_per_token
from course.chapters.grpo_in_practice.runs import habits, side_by_side, with_and_without_the_recipe
from course.episodes import concatenate
from course.experiments.watching import watch
from course.losses import LossSettings, average_weights
from course.training.trl_trainer import stock_trainer, train_with_trl, trl_settings
from course.views.style import signed

__all__ = [
    "LossSettings",
    "average_weights",
    "concatenate",
    "habits",
    "push_per_token",
    "side_by_side",
    "signed",
    "stock_trainer",
    "train_with_trl",
    "trl_settings",
    "watch",
    "with_and_without_the_recipe",
]
