"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.why_agents_are_harder.figures import play_the_world, turn_the_knobs
from course.chapters.why_agents_are_harder.six_knobs import KNOBS, turn_knob
from course.chapters.why_agents_are_harder.studies import ECHO_TRAP
from course.errors import CourseError
from course.experiments.watching import watch
from course.views.world import plan

__all__ = [
    "CourseError",
    "ECHO_TRAP",
    "KNOBS",
    "plan",
    "play_the_world",
    "turn_knob",
    "turn_the_knobs",
    "watch",
]
