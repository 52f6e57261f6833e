"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.turn_critics_hindsight_and_information.figures import run_a_search
from course.chapters.turn_critics_hindsight_and_information.whole import SWEEPS, transitions_of

__all__ = ["SWEEPS", "run_a_search", "transitions_of"]
