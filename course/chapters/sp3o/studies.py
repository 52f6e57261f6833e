"""Recorded experiments. `course record NAME` rebuilds one."""

from typing import Any

from course.chapters.sp3o.lakes import SIZES, LakeFit
from course.experiments.critic_fits import Fit
from course.experiments.fitting import DENSE


def _flattening() -> list[Fit]:
    regimes: dict[str, dict[str, Any]] = {
        "4 operations": {},
        "12 operations": {"length": 12},
        "256 episodes": {"episodes": 256},
        "head only": {"head_only": True},
    }
    ablations: dict[str, dict[str, Any]] = {
        "1 anchor": {"anchors": [0.6]},
        "8 anchors": {"anchors": [i / 9 for i in range(1, 9)]},
        "3 random": {"random_anchors": 3},
        "3 anchors and the tail": {"tail_min_length": 1},
        "3 anchors, no warm-up": {"critic_warmup": 0},
    }
    return [
        *(Fit(f"{name}, dense", options=DENSE, **regime) for name, regime in regimes.items()),
        *(Fit(f"{name}, 3 anchors", **regime) for name, regime in regimes.items()),
        *(Fit(f"4 operations, {name}", options=options) for name, options in ablations.items()),
    ]


LAKE_FITS = [
    *(LakeFit(f"size {size}, dense", size) for size in SIZES),
    *(LakeFit(f"size {size}, 3 anchors", size, options={}) for size in SIZES),
]


STUDIES = {"flattening": _flattening(), "lakes": LAKE_FITS}
