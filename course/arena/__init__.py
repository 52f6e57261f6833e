"""Score any credit method against the truth. docs/arena.md is the manual."""

from course.arena.comparison.report import verdict
from course.arena.comparison.results import Comparison, load_comparison
from course.arena.comparison.runner import compare
from course.arena.comparison.studies import live_run, recorded_comparison
from course.arena.comparison.views import against_the_first, learning_curves, written
from course.arena.english import Grade, grade_in_english, grade_table, stored
from course.arena.entries import Entry
from course.arena.recordings import load_survey
from course.arena.results import Results, load_results
from course.arena.runner import run_arena
from course.arena.views import BRIEF, score_table
from course.experiments.intervals import Score, mean_score

__all__ = [
    "BRIEF",
    "Comparison",
    "Entry",
    "Grade",
    "Results",
    "Score",
    "against_the_first",
    "compare",
    "grade_in_english",
    "grade_table",
    "learning_curves",
    "live_run",
    "load_comparison",
    "load_results",
    "load_survey",
    "mean_score",
    "recorded_comparison",
    "run_arena",
    "score_table",
    "stored",
    "verdict",
    "written",
]
