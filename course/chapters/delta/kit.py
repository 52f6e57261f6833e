"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.delta.figures import gradient_plane
from course.truth import gradient_of, near_exact_gradient, token_gradients

__all__ = ["gradient_of", "gradient_plane", "near_exact_gradient", "token_gradients"]
