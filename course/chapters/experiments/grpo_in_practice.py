"""05 · GRPO in practice: its experiments. `course record NAME` rebuilds each of its `STUDIES`."""

from course.experiments.runs import watched_run
from course.experiments.studies import TEN_SEEDS, Arm, Study

HABITS = ["length", "reward/checks", "reward/leaps"]
_DEFAULTS = {"method": "grpo", "task": "reasoning", "every": 20}
# Twice the rate that suits batches of 8.
_RECKLESS = _DEFAULTS | {"prompts": 2, "group_size": 4, "learning_rate": 0.01, "steps": 240}
_RECKLESS |= {"every": 40, "metrics": ["reward/format"]}

STUDIES = {
    "r1_zero": Study(Arm("grpo", watched_run, _DEFAULTS | {"metrics": HABITS}, TEN_SEEDS)),
    "collapse": Study(
        *[
            Arm(label, watched_run, _RECKLESS | options, TEN_SEEDS)
            for label, options in {
                "neither": {"tether": 0.0, "weight_decay": 0.0},
                "weight decay": {"tether": 0.0},
                "KL penalty": {"weight_decay": 0.0},
                "both": {},
            }.items()
        ]
    ),
}
