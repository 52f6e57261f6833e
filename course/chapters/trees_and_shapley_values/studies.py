"""Recorded experiments. `course record NAME` rebuilds one."""

from course.arena import Entry
from course.arena.comparison.studies import FRESH, ON_A_TABLE, ComparisonStudy

_METHODS: dict[str, str | Entry] = {"GRPO": "grpo", "TEMPO": "tempo"}
_METHODS["TreeRL"] = Entry.of("treerl", forks=3)
_SIZES = ON_A_TABLE | FRESH | {"prompts": 1, "group_size": 16, "steps": 40, "learning_rate": 1.0}

STUDIES = {
    name: ComparisonStudy(
        "fork_chain", _METHODS, task_options={"forks": 8, "distractors": distractors}, **_SIZES
    )
    for name, distractors in (("only_forks", 0), ("forks_and_distractors", 3))
}
