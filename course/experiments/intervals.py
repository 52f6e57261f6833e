"""95% intervals over seeds."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from course.errors import CourseError


def mean_interval(samples: ArrayLike, confidence: float = 0.95) -> tuple[NDArray, NDArray]:
    """The mean over the first axis, and the half-width of its Student's t interval."""
    values = np.asarray(samples, dtype=float)
    if len(values) < 2:
        raise CourseError("An interval needs at least two samples. Run more seeds.")
    multiple = stats.t.ppf((1 + confidence) / 2, len(values) - 1)
    return values.mean(axis=0), multiple * stats.sem(values, axis=0)


def median_interval(samples: ArrayLike) -> tuple[float, float, float]:
    """The median, with the ends of its percentile bootstrap interval.

    A run that never reached its target has an infinite cost. It still counts in a median.
    """
    values = np.asarray(samples, dtype=float)
    resampled = np.median(np.random.default_rng(0).choice(values, (4000, len(values))), axis=1)
    low, high = np.quantile(resampled, [0.025, 0.975], method="nearest")
    return float(np.median(values)), float(low), float(high)
