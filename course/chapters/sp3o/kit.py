"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.sp3o.diagnostics import agents_context, critic_test
from course.chapters.sp3o.figures import drag_the_anchors
from course.credit.companions import Companion
from course.credit.timeline import tokens_of
from course.experiments.critic_fits import Fit
from course.experiments.fitting import DENSE
from course.losses import LossSettings

__all__ = [
    "Companion",
    "DENSE",
    "Fit",
    "LossSettings",
    "agents_context",
    "critic_test",
    "drag_the_anchors",
    "tokens_of",
]
