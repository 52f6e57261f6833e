"""A recorded experiment that yields the points of a curve."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from course.experiments.recorded import REPORTED_SEEDS, RecordedRun

TEN_SEEDS = tuple(range(10))
FRESH_SEEDS = tuple(range(100, 110))  # For a demonstration. None was used in designing it.


@dataclass(frozen=True)
class Curve:
    label: str
    run: Callable[..., Iterator[dict[str, float]]]  # It takes a seed, and then the options.
    options: dict[str, Any] = field(default_factory=dict)
    seeds: tuple[int, ...] = REPORTED_SEEDS

    def config(self, seed: int) -> dict[str, Any]:
        return {"run": self.run.__name__, "options": self.options, "settings": {"seed": seed}}

    def points(self, seed: int) -> Iterator[dict[str, float]]:
        return self.run(seed, **self.options)

    def record(self, seed: int) -> RecordedRun:
        points = list(self.points(seed))
        curve = {name: [round(point[name], 4) for point in points] for name in points[0]}
        return RecordedRun(self.label, "reported", self.config(seed), curve, [])
