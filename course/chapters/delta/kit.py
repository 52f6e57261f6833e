"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.delta.figures import gradient_plane
from course.credit.token_level.delta import hidden_gradients
from course.truth import gradient_of, token_gradients

__all__ = ["gradient_of", "gradient_plane", "hidden_gradients", "token_gradients"]
