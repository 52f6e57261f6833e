"""Recorded studies and their statistics."""

from course.experiments.intervals import mean_interval, median_interval
from course.experiments.recorded import RecordedRun, Recording, load_recording

__all__ = [
    "RecordedRun",
    "Recording",
    "load_recording",
    "mean_interval",
    "median_interval",
]
