"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.arena.comparison.views import learning_panel, written
from course.chapters.price_of_broadcasting.figures import gradient_clouds
from course.chapters.price_of_broadcasting.horizon import episodes_needed

__all__ = ["episodes_needed", "gradient_clouds", "learning_panel", "written"]
