"""Recorded experiments. `course record NAME` rebuilds one."""

from typing import Any

from course.arena import Entry
from course.arena.comparison.studies import ON_A_TABLE, ComparisonStudy

JUDGE_ERRORS = (0.0, 0.1, 0.2, 0.3, 0.4)
_YARDSTICKS = {"GRPO": "grpo", "oracle": "oracle"}
# The arena's task `long`, whose slips hold success below 0.67.
_LONG: dict[str, Any] = {"task_options": {"horizon": 40, "forks": 8, "slip": 0.05}, "target": 0.6}
_LONG |= ON_A_TABLE | {"steps": 100}
# One critique only, or voting would make the judge better than its label.
_JUDGED = {
    f"{name}, {error}": Entry.of(name.lower(), judge_error=error, **options)
    for name, options in (("CAPO", {"votes": 1}), ("PURE", {}))
    for error in JUDGE_ERRORS
}
_OF_THIS_CHAPTER = {"iStar": "istar", "RED": "red", "PURE": "pure", "CAPO": "capo"}
_OF_THE_NEXT = {"SPO": "spo", "SPO's tree": "spo_tree", "TEMPO": "tempo", "SCAR": "scar"}

STUDIES = {
    "judge_accuracy": ComparisonStudy("fork_chain", {"GRPO": "grpo", **_JUDGED}, **_LONG),
    "long_chain_credit": ComparisonStudy(
        "fork_chain", _YARDSTICKS | _OF_THIS_CHAPTER | _OF_THE_NEXT, **_LONG
    ),
}
