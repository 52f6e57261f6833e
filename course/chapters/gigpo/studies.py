"""Recorded experiments. `course record NAME` rebuilds one."""

from typing import Any

from course.arena.comparison.studies import ComparisonStudy
from course.experiments.houses import HOUSES

_ONE_GROUP: dict[str, Any] = {"prompts": 1, "group_size": 8, "learning_rate": 0.01}
_METHODS = {"GRPO": "grpo", "oracle": "oracle", "GiGPO": "gigpo"}
# For chapter 12. The small house's budget has room for its scorer.
_MORE = {"AgentPRM": "agentprm"}

STUDIES = {
    "small_house": ComparisonStudy(
        "text_world", {**_METHODS, **_MORE}, steps=300, task_options=HOUSES[20], **_ONE_GROUP
    ),
    "large_house": ComparisonStudy(
        "text_world", _METHODS, steps=150, task_options=HOUSES[32], **_ONE_GROUP
    ),
}
