"""Score any credit method against the truth. docs/arena.md is the manual."""

from course.arena.comparison.results import Comparison, load_comparison
from course.arena.comparison.runner import compare
from course.arena.comparison.studies import recorded_comparison
from course.arena.comparison.verdict import verdict
from course.arena.entries import Entry
from course.arena.results import Results, Score, load_results
from course.arena.runner import run_arena
from course.arena.survey import load_survey

__all__ = [
    "Comparison",
    "compare",
    "load_comparison",
    "recorded_comparison",
    "verdict",
    "Entry",
    "Results",
    "Score",
    "load_results",
    "load_survey",
    "run_arena",
]
