"""Recorded experiments. `course record NAME` rebuilds one."""

from course.chapters.learning_from_preferences.experiments import (
    KINDS_OF_PAIRS,
    hacking_trial,
    preference_trial,
)
from course.experiments.curves import Curve

STUDIES = {
    "reward_hacking": [Curve("penalties", hacking_trial, {"penalties": [0.0, 0.3]})],
    "preference_losses": [
        Curve(f"{loss}, {data}", preference_trial, {"loss": loss, "data": data})
        for loss, data in [
            *(("dpo", data) for data in KINDS_OF_PAIRS),
            ("apo_zero", "independent"),
            ("apo_zero", "revised"),
            ("apo_down", "revised"),
        ]
    ],
}
