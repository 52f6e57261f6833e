"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.sp3o.figures import drag_the_anchors
from course.chapters.sp3o.lakes import SIZES, LakeFit
from course.experiments.critic_fits import Fit
from course.experiments.fitting import DENSE

__all__ = ["DENSE", "Fit", "LakeFit", "SIZES", "drag_the_anchors"]
