"""Recorded experiments. `course record NAME` rebuilds one."""

from typing import Any

from course.arena import Entry
from course.arena.comparison.studies import FRESH, ComparisonStudy
from course.chapters.delta.diagnostics import weights_and_halves
from course.experiments.curves import FRESH_SEEDS, Curve
from course.experiments.watching import watched_run

# With no filler, every token but the results is predictable, as formatting is in the paper.
_GROUND: dict[str, Any] = {"task_options": {"length": 8, "filler": 0}, "learning_rate": 0.01}


def _half(half: str) -> Curve:
    options = {"proxy": "hidden", "ablation": f"{half}_half"}
    run = {"method": "delta", "method_options": options, "steps": 40, "every": 10}
    return Curve(f"{half} half", watched_run, run | _GROUND, FRESH_SEEDS)


STUDIES = {
    "token_kinds": [
        Curve(name, weights_and_halves, {"filler": filler}, FRESH_SEEDS)
        for filler, name in enumerate(["predictable", "random filler"])
    ],
    "halves": [_half("top"), _half("random"), _half("bottom")],
    # DelTA reweights a DAPO that has no dynamic sampling.
    "token_weights": ComparisonStudy(
        "arithmetic",
        {
            "DAPO": Entry.of("dapo", dynamic_sampling=False),
            "DelTA": "delta",
            "DelTA, second proxy": Entry.of("delta", proxy="hidden"),
        },
        steps=70,
        **_GROUND,
        **FRESH,
    ),
}
