"""Recorded experiments. `course record NAME` rebuilds one."""

from course.arena.comparison.studies import SMALL_BATCHES, ComparisonStudy
from course.chapters.verifiers_and_search.self_improvement import rounds_trial
from course.chapters.verifiers_and_search.verifiers import (
    distillation_trial,
    gaming_trial,
    selection_trial,
)
from course.experiments.curves import Curve

STUDIES = {
    "verifiers": [Curve("best of N", selection_trial)],
    "gamed_verifier": [Curve("sum and product", gaming_trial)],
    "distillation": [Curve("distilled", distillation_trial)],
    "self_improvement": [
        Curve(label, rounds_trial, {"executes": executes})
        for label, executes in [("with execution", True), ("answers only", False)]
    ],
    # What the rounds of self-improvement are set beside.
    "grpo_for_search": ComparisonStudy(
        "arithmetic",
        {"GRPO": "grpo", "oracle": "oracle"},
        steps=300,
        learning_rate=0.01,
        task_options={"length": 8, "filler": 0},
        **SMALL_BATCHES,
    ),
}
