"""Two trainers for one method object: the teaching loop, and TRL's."""

from typing import TYPE_CHECKING, Any

from course.training.config import make_config
from course.training.evaluation import evaluate
from course.training.learner import Learner, Metrics, StepCallback
from course.training.loop import teaching_loop
from course.training.settings import Settings

if TYPE_CHECKING:
    from course.training.trl.trainer import CreditGRPOTrainer

__all__ = [
    "CreditGRPOTrainer",
    "Learner",
    "Metrics",
    "Settings",
    "StepCallback",
    "evaluate",
    "make_config",
    "teaching_loop",
]


def __getattr__(name: str) -> Any:
    if name != "CreditGRPOTrainer":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from course.training.trl.trainer import CreditGRPOTrainer

    return CreditGRPOTrainer
