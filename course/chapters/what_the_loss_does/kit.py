"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.what_the_loss_does.figures import age_the_batch
from course.losses import LossSettings

__all__ = ["LossSettings", "age_the_batch"]
