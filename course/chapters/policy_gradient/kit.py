"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.policy_gradient.figures import one_update
from course.truth import episode_gradients, exact_return

__all__ = ["episode_gradients", "exact_return", "one_update"]
