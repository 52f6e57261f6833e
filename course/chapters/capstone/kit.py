"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.capstone.figures import browse_credit, runs_table, weigh_a_pass
from course.chapters.capstone.routes import choose_route
from course.experiments.inspection import inspect_credit
from course.experiments.pretrained import load_pretrained_run, run_folder, train_and_assess
from course.training.assessment import assess
from course.training.config import RunConfig
from course.training.memory import estimate_memory
from course.training.runs import load_run
from course.views.pretrained import NAMES

__all__ = [
    "NAMES",
    "RunConfig",
    "assess",
    "browse_credit",
    "choose_route",
    "estimate_memory",
    "inspect_credit",
    "load_pretrained_run",
    "load_run",
    "run_folder",
    "runs_table",
    "train_and_assess",
    "weigh_a_pass",
]
