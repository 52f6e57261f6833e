"""What keeps a tiny model's training from collapsing, whatever the method."""

import torch

from course.episodes import PerToken


def tethered(
    credit: PerToken, weights: PerToken, log_ratios: PerToken, strength: float
) -> PerToken:
    """Credit of unit size, less `strength` times each token's log-ratio to the starting policy.

    The second term has the gradient of a KL penalty. The first makes one strength and one learning
    rate mean the same to every method, whatever the scale of its credit.
    """
    size = ((weights * credit.square()).sum() / weights.sum().clamp(min=1e-12)).sqrt()
    return torch.where(size > 0, credit / size, 0.0) - strength * log_ratios
