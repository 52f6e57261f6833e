"""Recorded experiments. `course record NAME` rebuilds one."""

from course.arena.comparison.studies import SMALL_BATCHES, ComparisonStudy

STUDIES = {
    # Chapter 05 shows the last two rows.
    "credit_gap": ComparisonStudy(
        "reasoning",
        {"GRPO": "grpo", "oracle": "oracle", "Dr. GRPO": "dr_grpo", "DAPO": "dapo"},
        steps=800,
        learning_rate=0.005,
        **SMALL_BATCHES,
    )
}
