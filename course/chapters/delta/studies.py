"""Recorded experiments. `course record NAME` rebuilds one."""

from course.arena import Entry
from course.arena.comparison.studies import SMALL_BATCHES, ComparisonStudy

_HALVES = ("top half", "bottom half")

STUDIES = {
    # DelTA reweights a DAPO that has no dynamic sampling.
    "token_weights": ComparisonStudy(
        "arithmetic",
        {
            "DAPO": Entry.of("dapo", dynamic_sampling=False),
            "DelTA": "delta",
            **{half: Entry.of("delta", ablation=half.replace(" ", "_")) for half in _HALVES},
        },
        steps=400,
        learning_rate=0.01,
        **SMALL_BATCHES,
    )
}
