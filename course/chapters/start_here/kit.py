"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.start_here.figures import slider_test

__all__ = ["slider_test"]
