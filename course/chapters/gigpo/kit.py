"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.gigpo.figures import lanes
from course.credit.groups import group_sizes
from course.credit.step_level.gigpo import anchor_groups
from course.losses import LossSettings

__all__ = ["LossSettings", "anchor_groups", "group_sizes", "lanes"]
