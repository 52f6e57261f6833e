"""95% intervals, over seeds or over problems."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from course.errors import CourseError


class Score(NamedTuple):
    """An estimate and its 95% interval."""

    value: float
    low: float
    high: float


def mean_interval(samples: ArrayLike, confidence: float = 0.95) -> tuple[NDArray, NDArray]:
    """The mean over the first axis, and the half-width of its Student's t interval."""
    values = np.asarray(samples, dtype=float)
    if len(values) < 2:
        raise CourseError("An interval needs at least two samples. Run more seeds.")
    multiple = stats.t.ppf((1 + confidence) / 2, len(values) - 1)
    return values.mean(axis=0), multiple * stats.sem(values, axis=0)


def mean_score(samples: NDArray, confidence: float = 0.95) -> Score:
    mean, half_width = map(float, mean_interval(samples, confidence))
    return Score(mean, mean - half_width, mean + half_width)


def bootstrap(samples: ArrayLike, statistic: Callable[..., Any] = np.mean) -> Score:
    """A statistic of the samples, with its percentile interval."""
    values = np.asarray(samples, dtype=float)
    found = stats.bootstrap([values], statistic, n_resamples=4000, method="percentile", rng=0)
    return Score(float(statistic(values)), *map(float, found.confidence_interval))


def median_interval(samples: ArrayLike) -> Score:
    """A run that never reached its target has an infinite cost. It still counts in a median."""
    huge = 1e100  # Arithmetic on infinity itself would give NaN.
    found = bootstrap(np.asarray(samples, dtype=float).clip(max=huge), np.median)
    return Score(*(value if value < huge / 1e6 else math.inf for value in found))


def wilson(successes: float, count: int) -> Score:
    """A share, with Wilson's interval, which behaves even when all or none succeed."""
    share = successes / count
    z = 1.96
    centre = (successes + z**2 / 2) / (count + z**2)
    half = z * math.sqrt(successes * (1 - share) + z**2 / 4) / (count + z**2)
    return Score(share, max(0.0, min(share, centre - half)), min(1.0, max(share, centre + half)))
