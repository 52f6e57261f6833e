"""Recorded experiments. `course record NAME` rebuilds one."""

from course.experiments.curves import TEN_SEEDS, Curve
from course.experiments.watching import watched_run

STUDIES = {
    # The defaults of `course train grpo`.
    "grpo_default": [Curve("grpo", watched_run, {"method": "grpo", "every": 15}, TEN_SEEDS)],
}
