"""Recorded experiments. `course record NAME` rebuilds one."""

from course.experiments.arms import Arm
from course.training import Settings

STUDIES = {
    # The defaults of `course train grpo`, run to the end.
    "grpo_default": [
        Arm("grpo", "grpo", (Settings.learning_rate,), eval_every=25, stop_at_target=False)
    ],
}
