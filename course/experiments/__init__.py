"""One way to run an experiment: a loop, a pool of workers, a tuner, and recorded studies."""

from course.experiments.intervals import mean_interval, median_interval
from course.experiments.runs import Run
from course.experiments.studies import Recording, load_recording

__all__ = [
    "Recording",
    "Run",
    "load_recording",
    "mean_interval",
    "median_interval",
]
