"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.rredcot.figures import merge_the_segments
from course.losses import LossSettings

__all__ = ["LossSettings", "merge_the_segments"]
