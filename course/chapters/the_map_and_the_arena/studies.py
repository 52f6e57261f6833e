"""Recorded experiments. `course record NAME` rebuilds one."""

from course.arena.survey_races import SURVEY_RACES
from course.chapters.the_map_and_the_arena.development import (
    RATES,
    VARIANTS,
    WITHOUT_A_GRAPH,
    mean_successes,
)
from course.experiments.curves import Curve

STUDIES = {
    "ledger_development": [
        Curve(
            f"{variant} on {task}",
            mean_successes,
            {"variant": variant, "task": task},
            tuple(range(900, 906 if task == "chains" else 912)),
        )
        for task in RATES
        for variant in VARIANTS
        if task != "chains" or variant not in WITHOUT_A_GRAPH
    ],
    **SURVEY_RACES,
}
