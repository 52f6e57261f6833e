"""Recorded experiments. `course record NAME` rebuilds one."""

from course.arena.comparison.studies import FRESH, SMALL_BATCHES, ComparisonStudy
from course.chapters.vineppo.diagnostics import values_against_the_truth
from course.experiments.curves import FRESH_SEEDS, Curve

STUDIES = {
    "vine_values": [Curve("values", values_against_the_truth, {"batches": 200}, FRESH_SEEDS)],
    "vine_against_critic": ComparisonStudy(
        "reasoning",
        {"PPO": "ppo", "VinePPO": "vineppo", "oracle": "oracle"},
        task_options={"length": 6},
        target=0.7,
        steps=120,
        learning_rate=0.01,
        **SMALL_BATCHES,
        **FRESH,
    ),
}
