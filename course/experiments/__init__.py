"""Recorded studies and their statistics."""

from course.experiments.houses import SHORTEST_ROUTE, house
from course.experiments.intervals import mean_interval, median_interval
from course.experiments.pretrained import pretrained_run
from course.experiments.recorded import RecordedRun, Recording, load_recording

__all__ = [
    "RecordedRun",
    "Recording",
    "SHORTEST_ROUTE",
    "house",
    "load_recording",
    "mean_interval",
    "median_interval",
    "pretrained_run",
]
