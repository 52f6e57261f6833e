"""04 · GRPO: its experiments. `course record NAME` rebuilds each of its `STUDIES`."""

from course.experiments.runs import watched_run
from course.experiments.studies import TEN_SEEDS, Arm, Study

STUDIES = {
    # The defaults of `course train grpo`.
    "grpo_default": Study(Arm("grpo", watched_run, {"method": "grpo", "every": 15}, TEN_SEEDS)),
}
