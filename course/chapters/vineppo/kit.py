"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.vineppo.figures import grow_the_vine
from course.credit.advantages import whiten
from course.losses import LossSettings

__all__ = ["LossSettings", "grow_the_vine", "whiten"]
