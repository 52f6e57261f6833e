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
    return _with_ends(np.median(np.asarray(samples)), _resampled_medians(samples, seed=0))


def median_ratio_interval(above: ArrayLike, below: ArrayLike) -> tuple[float, float, float]:
    """The ratio of two independent samples' medians, with the ends of its bootstrap interval."""
    with np.errstate(invalid="ignore"):
        ratios = _resampled_medians(above, seed=0) / _resampled_medians(below, seed=1)
        return _with_ends(np.median(np.asarray(above)) / np.median(np.asarray(below)), ratios)


def _resampled_medians(samples: ArrayLike, seed: int) -> NDArray:
    values = np.asarray(samples, dtype=float)
    return np.median(np.random.default_rng(seed).choice(values, (4000, len(values))), axis=1)


def _with_ends(estimate: float, resampled: NDArray) -> tuple[float, float, float]:
    low, high = np.nanquantile(resampled, [0.025, 0.975], method="nearest")
    return float(estimate), float(low), float(high)
