"""What only this lab's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.lab_tool_agent.figures import as_episodes, lens_on, who_wrote_what
from course.chapters.lab_tool_agent.route import choose_model
from course.chapters.lab_tool_agent.runs import LAST_MLP, ROWS, SETTINGS
from course.chapters.lab_tool_agent.studies import RATES, TUNED

__all__ = [
    "LAST_MLP",
    "RATES",
    "ROWS",
    "SETTINGS",
    "TUNED",
    "as_episodes",
    "choose_model",
    "lens_on",
    "who_wrote_what",
]
