"""How closely credit follows the true credit."""

from typing import NamedTuple

import torch

from course.episodes import (
    PerRow,
    PerStep,
    RowIds,
    renumber,
)


class Correlation(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return "{:.2f} ({:.2f} to {:.2f})".format(*self)


def correlation(credit: PerStep, true_credit: PerStep) -> Correlation:
    """Pearson's, over all steps, with a 95% bootstrap interval that resamples whole rows."""
    rows = torch.randint(
        len(credit), (1000, len(credit)), generator=torch.Generator().manual_seed(0)
    )
    rows[0] = torch.arange(len(credit))
    samples = (part.double()[rows].flatten(1) for part in (credit, true_credit))
    own, true = (sample - sample.mean(dim=1, keepdim=True) for sample in samples)
    found = torch.cosine_similarity(own, true, eps=1e-30)
    return Correlation(float(found[0]), float(found.quantile(0.025)), float(found.quantile(0.975)))


def turn_correlation(credit: PerRow, true_credit: PerRow, group_ids: RowIds) -> Correlation:
    """Pearson's, over all turns, with a 95% bootstrap interval that resamples whole groups."""
    x, y, groups = credit.double(), true_credit.double(), renumber(group_ids)
    terms, count = torch.stack([x**0, x, y, x * x, y * y, x * y], dim=1), int(groups.max()) + 1
    sums = terms.new_zeros(count, 6).index_add(0, groups, terms)
    picks = torch.randint(count, (1000, count), generator=torch.Generator().manual_seed(0))
    picks[0] = torch.arange(count)
    n, sx, sy, sxx, syy, sxy = sums[picks].sum(dim=1).T
    found = (n * sxy - sx * sy) / ((n * sxx - sx**2) * (n * syy - sy**2)).sqrt().clamp(min=1e-30)
    return Correlation(float(found[0]), float(found.quantile(0.025)), float(found.quantile(0.975)))
