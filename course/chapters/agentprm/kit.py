"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.agentprm.figures import step_the_beam
from course.chapters.agentprm.scorer_grades import (
    BEAMS,
    BEST_OF,
    exact_promise,
    score_turns,
)
from course.credit.turn_level.agentprm import fit_scorer, sample_batches
from course.losses import LossSettings
from course.policies.scorers import make_scorer
from course.policies.search import beam_search

__all__ = [
    "BEAMS",
    "BEST_OF",
    "LossSettings",
    "beam_search",
    "exact_promise",
    "fit_scorer",
    "make_scorer",
    "sample_batches",
    "score_turns",
    "step_the_beam",
]
