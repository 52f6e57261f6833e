"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.trees_and_shapley_values.figures import share_the_outcome
from course.credit.shapley import all_coalitions
from course.truth import gradient_of

__all__ = ["all_coalitions", "gradient_of", "share_the_outcome"]
