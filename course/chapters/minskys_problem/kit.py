"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.minskys_problem.figures import move_the_mistake

__all__ = ["move_the_mistake"]
