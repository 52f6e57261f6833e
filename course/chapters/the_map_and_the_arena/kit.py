"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.arena.suite import EVENTS
from course.arena.views import against_cost, scoreboard
from course.chapters.the_map_and_the_arena.branches import tests_of_the_branches
from course.chapters.the_map_and_the_arena.development import RATES, VARIANTS, WITHOUT_A_GRAPH
from course.chapters.the_map_and_the_arena.figures import MethodMap, decision_tree
from course.chapters.the_map_and_the_arena.rungs import HEADER, rungs
from course.credit import rloo_advantages
from course.credit.survey import empty_cells, load_map

__all__ = [
    "EVENTS",
    "HEADER",
    "MethodMap",
    "RATES",
    "VARIANTS",
    "WITHOUT_A_GRAPH",
    "against_cost",
    "decision_tree",
    "empty_cells",
    "load_map",
    "rloo_advantages",
    "rungs",
    "scoreboard",
    "tests_of_the_branches",
]
