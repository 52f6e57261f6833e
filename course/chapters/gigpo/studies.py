"""Recorded experiments. `course record NAME` rebuilds one."""

from typing import Any

from course.arena.comparison.studies import FRESH, ComparisonStudy
from course.chapters.gigpo.diagnostics import gradients_by_horizon
from course.experiments.curves import FRESH_SEEDS, Curve
from course.experiments.houses import HOUSES

_ONE_GROUP: dict[str, Any] = {"prompts": 1, "group_size": 8, "learning_rate": 0.01}
_METHODS = {"GRPO": "grpo", "oracle": "oracle", "GiGPO": "gigpo"}
# For chapter 12. The small house's budget has room for its scorer.
_MORE = {"AgentPRM": "agentprm"}

STUDIES = {
    "horizons": [Curve("cosines", gradients_by_horizon, seeds=FRESH_SEEDS)],
    "small_house": ComparisonStudy(
        "text_world", {**_METHODS, **_MORE}, steps=300, task_options=HOUSES[20], **_ONE_GROUP
    ),
    # The paper compares success at the end of training, so the target is high.
    "large_house": ComparisonStudy(
        "text_world",
        _METHODS,
        steps=200,
        target=0.95,
        task_options=HOUSES[32],
        **_ONE_GROUP,
        **FRESH,
    ),
}
