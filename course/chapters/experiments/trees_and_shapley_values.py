"""19 · Trees and Shapley values: its experiments.

`course record NAME` rebuilds each of its `STUDIES`.
"""

from course.arena import Entry
from course.arena.comparison.studies import FRESH, ComparisonStudy

# When the first win comes is mostly luck, so this takes many seeds.
_SIZES = {"seeds": 100, "tuning_seeds": 16, "prompts": 1, "group_size": 16, "steps": 40}

STUDIES = {
    "only_forks": ComparisonStudy(
        "fork_chain",
        {"GRPO": "grpo", "TEMPO": "tempo", "TreeRL": Entry.of("treerl", forks=3)},
        task_options={"forks": 8, "distractors": 0},
        learning_rate=2.0,
        **_SIZES,
        **FRESH,
    )
}
