"""Recorded experiments. `course record NAME` rebuilds one."""

from typing import Any

from course.arena import Entry
from course.arena.comparison.studies import FRESH, SMALL_BATCHES, ComparisonStudy
from course.chapters.rredcot.diagnostics import agreement
from course.experiments.curves import FRESH_SEEDS, Curve

_GROUNDS: dict[str, dict[str, Any]] = {
    "one route": {"task": "arithmetic", "length": 8, "filler": 0},
    "many wordings": {"task": "arithmetic", "length": 8, "filler": 1},
    "many routes": {"task": "reasoning", "length": 6},
}

STUDIES = {
    "agreement": [Curve(name, agreement, ground, FRESH_SEEDS) for name, ground in _GROUNDS.items()],
    "one_route": ComparisonStudy(
        "arithmetic",
        {"GRPO": "grpo", "RREDCoT": Entry.of("rredcot", score="product"), "oracle": "oracle"},
        task_options={"filler": 0},
        steps=250,
        learning_rate=0.01,
        **SMALL_BATCHES,
        **FRESH,
    ),
}
