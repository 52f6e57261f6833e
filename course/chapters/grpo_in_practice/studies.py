"""Recorded experiments. `course record NAME` rebuilds one."""

from course.experiments.curves import TEN_SEEDS, Curve
from course.experiments.watching import watched_run

HABITS = ["length", "reward/checks", "reward/leaps"]
_DEFAULTS = {"method": "grpo", "task": "reasoning", "every": 20}
# Twice the rate that suits batches of 8.
_RECKLESS = _DEFAULTS | {"prompts": 2, "group_size": 4, "learning_rate": 0.01, "steps": 240}
_RECKLESS |= {"every": 40, "signs": ["reward/format"]}

STUDIES = {
    "r1_zero": [Curve("grpo", watched_run, _DEFAULTS | {"signs": HABITS}, TEN_SEEDS)],
    "collapse": [
        Curve(label, watched_run, _RECKLESS | options, TEN_SEEDS)
        for label, options in {
            "neither": {"tether": 0.0, "weight_decay": 0.0},
            "decay alone": {"tether": 0.0},
            "tether alone": {"weight_decay": 0.0},
            "both": {},
        }.items()
    ],
}
