"""Two trainers for one method object: the teaching loop, and TRL's."""

from course.training.config import make_config
from course.training.evaluation import evaluate
from course.training.learner import Batch, Learner, Metrics, StepCallback
from course.training.loop import teaching_loop
from course.training.settings import Settings

__all__ = [
    "Batch",
    "Learner",
    "Metrics",
    "Settings",
    "StepCallback",
    "evaluate",
    "make_config",
    "teaching_loop",
]
