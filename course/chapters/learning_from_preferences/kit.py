"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.learning_from_preferences.experiments import (
    TASK,
    PairWatch,
    as_episodes,
    make_pairs,
)
from course.chapters.learning_from_preferences.figures import explore_the_frontier
from course.rewards.comparisons import training_pairs
from course.rewards.losses import apo_down_loss, kl_divergence
from course.rewards.rater import Rater
from course.tasks.arithmetic import FILLER_WORDS
from course.training.trl_fits import fit_reward_model, preference_trainer

__all__ = [
    "FILLER_WORDS",
    "PairWatch",
    "Rater",
    "TASK",
    "apo_down_loss",
    "as_episodes",
    "explore_the_frontier",
    "fit_reward_model",
    "kl_divergence",
    "make_pairs",
    "preference_trainer",
    "training_pairs",
]
