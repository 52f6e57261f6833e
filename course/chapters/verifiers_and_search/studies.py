"""Recorded experiments. `course record NAME` rebuilds one."""

from course.chapters.verifiers_and_search.self_improvement import rounds_trial
from course.chapters.verifiers_and_search.verifiers import (
    distillation_trial,
    gaming_trial,
    selection_trial,
)
from course.experiments.arms import Arm
from course.experiments.curves import Curve

_BESIDE_SEARCH = {"group_size": 4, "steps": 200, "task_options": {"length": 8, "filler": 0}}


STUDIES = {
    "verifiers": [Curve("best of N", selection_trial)],
    "gamed_verifier": [Curve("sum and product", gaming_trial)],
    "distillation": [Curve("distilled", distillation_trial)],
    "self_improvement": [
        Curve(label, rounds_trial, {"executes": executes})
        for label, executes in [("with execution", True), ("answers only", False)]
    ],
    # What the rounds of self-improvement are set beside.
    "grpo_for_search": [
        Arm("grpo", "grpo", (5e-4, 1e-3, 2e-3), _BESIDE_SEARCH, 25, stop_at_target=False)
    ],
}
