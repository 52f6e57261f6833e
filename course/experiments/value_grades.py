"""Grade estimated values against the true ones, as the SP³O paper does."""

import torch
from torch import Tensor

from course.credit.advantages import explained_variance
from course.episodes import (
    Episodes,
    PerToken,
    TokenMask,
)


def centred(values: PerToken, mask: TokenMask) -> PerToken:
    """Each value minus the mean of its own row."""
    values = torch.where(mask, values, 0.0)
    return (
        values - values.sum(dim=1, keepdim=True) / mask.sum(dim=1, keepdim=True).clamp(min=1)
    ) * mask


def jump_slope(values: PerToken, true_values: PerToken, mask: TokenMask) -> Tensor:
    """How much of each true change from one token to the next the values follow: 0 is flat."""
    jumps, true_jumps = values.diff()[mask[:, 1:]], true_values.diff()[mask[:, 1:]]
    return (jumps * true_jumps).sum() / true_jumps.square().sum()


def grade_values(values: PerToken, true_values: PerToken, episodes: Episodes) -> dict[str, float]:
    mask, errors = episodes.mask, values - true_values
    grades = {
        "jump_slope": jump_slope(values, true_values, mask),
        "error": errors[mask].square().mean(),
        "centred_error": centred(errors, mask)[mask].square().mean(),
        "explained_variance": explained_variance(values, episodes.returns[:, None] * mask, mask),
    }
    return {name: round(float(grade), 5) for name, grade in grades.items()}
