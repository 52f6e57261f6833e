"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.critics_and_gae.figures import bias_against_variance
from course.credit.companions import Companion
from course.experiments.next_steps import next_steps
from course.losses import LossSettings
from course.truth import gradient_of, true_credit

__all__ = [
    "Companion",
    "LossSettings",
    "bias_against_variance",
    "gradient_of",
    "next_steps",
    "true_credit",
]
