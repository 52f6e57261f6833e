"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.verifiers_and_search.figures import grow_the_tree
from course.chapters.verifiers_and_search.searches import Proposer, trees_of
from course.chapters.verifiers_and_search.self_improvement import SelfImprovement
from course.chapters.verifiers_and_search.verifiers import SIZES, TASK
from course.credit.episode_level.rlhf import RLHF
from course.rewards.mcts import Search
from course.rewards.models import fit_verifier, outcome_loss, process_loss, step_labels
from course.tasks.execution import Claim, is_sound

__all__ = [
    "Claim",
    "Proposer",
    "RLHF",
    "SIZES",
    "Search",
    "SelfImprovement",
    "TASK",
    "fit_verifier",
    "grow_the_tree",
    "is_sound",
    "outcome_loss",
    "process_loss",
    "step_labels",
    "trees_of",
]
