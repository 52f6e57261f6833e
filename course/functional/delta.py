"""DelTA (Zhang, Wu and Lin, 2026, arXiv 2605.21467): which tokens' gradients tell good from bad?

The positive side holds the tokens whose advantage is above zero, and the negative side those
below. A zero joins neither. Apart from the first, these functions take a flat list of real tokens.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from course.functional.tensors import broadcast, masked, require_shape

FLOOR = 1e-8  # Under each total weight and each variance, as in the authors' code.


def delta_advantages(
    advantages: Tensor,
    hidden_states: Tensor,
    logprobs: Tensor,
    mask: Tensor,
    *,
    refinements: int = 1,
    lam_min: float = 0.8,
    lam_max: float = 1.2,
) -> Tensor:
    """Scale each token's advantage by how typical its gradient v is of its own side.

        mu = each side's mean of v, weighted by |A|, and later by |A| * alpha        Eq. 3, 7
        alpha = sigmoid((|v - mu_other| ** 2 - |v - mu_own| ** 2) / temperature)     Eq. 6
        lambda = lam_min + (lam_max - lam_min) * alpha
        A_t = A * lambda_t / mean(lambda)                                            Eq. 8

    advantages     (batch,), such as GRPO's, or (batch, time)
    hidden_states  (batch, time, width): what enters the output layer to predict each token
    logprobs       (batch, time)
    mask           (batch, time), as is the result

    >>> hidden = torch.tensor([[[0.0], [2.0]], [[0.0], [-2.0]]])  # Both rows begin alike.
    >>> logprobs = torch.full((2, 2), 0.5).log()
    >>> delta_advantages(torch.tensor([1.0, -1.0]), hidden, logprobs, torch.ones(2, 2))
    tensor([[ 0.9212,  1.0788],
            [-0.9212, -1.0788]])
    """
    mask = mask.bool()
    advantages = broadcast(advantages, mask) if advantages.ndim == 1 else masked(advantages, mask)
    shape = (*mask.shape, hidden_states.shape[-1])
    require_shape("hidden_states", hidden_states, shape, "a vector for each token")
    proxies = token_proxies(hidden_states[mask].detach(), logprobs[mask].detach().exp())
    weights = delta_weights(proxies, advantages[mask], refinements, lam_min, lam_max)
    return advantages.masked_scatter(mask, self_normalised(weights) * advantages[mask])


def token_proxies(hidden_states: Tensor, probabilities: Tensor) -> Tensor:
    """The gradient of a token's log-probability with respect to its own row of the output layer."""
    return (1 - probabilities[:, None]) * hidden_states


def delta_weights(
    proxies: Tensor,
    advantages: Tensor,
    refinements: int = 1,
    lam_min: float = 0.8,
    lam_max: float = 1.2,
) -> Tensor:
    """Each token's lambda, from proxies of shape (tokens, width)."""
    scores = discriminate(proxies.to(advantages.dtype), advantages, refinements).scores
    return lam_min + (lam_max - lam_min) * scores


def self_normalised(weights: Tensor) -> Tensor:
    """Rescale to a mean of 1, which turns a mean over tokens into a weighted mean."""
    return weights / weights.mean().clamp(min=FLOOR)


class Discriminator(NamedTuple):
    centroids: Tensor  # (2, width): the positive side's, then the negative side's.
    temperatures: Tensor  # (2,)
    scores: Tensor  # (tokens,)


def discriminate(proxies: Tensor, advantages: Tensor, refinements: int = 1) -> Discriminator:
    """Score the tokens, move each centroid towards its high scores, and score them again."""
    centroids = side_centroids(proxies, advantages, torch.ones_like(advantages))
    margins = side_margins(proxies, advantages, centroids)
    temperatures = side_temperatures(margins, advantages)
    scores = side_scores(margins, advantages, temperatures)
    for _ in range(refinements):
        temperatures = side_temperatures(margins, advantages)  # Lagged: of the old margins.
        centroids = side_centroids(proxies, advantages, scores)
        margins = side_margins(proxies, advantages, centroids)
        scores = side_scores(margins, advantages, temperatures)
    return Discriminator(centroids, temperatures, scores)


def _sides(advantages: Tensor) -> Tensor:
    return torch.stack([advantages > 0, advantages < 0])


def side_centroids(proxies: Tensor, advantages: Tensor, scores: Tensor) -> Tensor:
    """Each side's mean, weighted by |advantage| times score. An empty side's is the origin."""
    weights = _sides(advantages) * advantages.abs() * scores
    return weights @ proxies / weights.sum(dim=1, keepdim=True).clamp(min=FLOOR)


def side_margins(proxies: Tensor, advantages: Tensor, centroids: Tensor) -> Tensor:
    """The squared distance to the other side's centroid, minus that to the token's own."""
    positive, negative = centroids
    leaning = 2 * proxies @ (positive - negative) + negative @ negative - positive @ positive
    return advantages.sign() * leaning


def side_temperatures(margins: Tensor, advantages: Tensor) -> Tensor:
    """The standard deviation of each side's margins, with every token counting equally."""
    sides = _sides(advantages).to(margins.dtype)
    shares = sides / sides.sum(dim=1, keepdim=True).clamp(min=1)
    variances = (shares * (margins - (shares @ margins)[:, None]) ** 2).sum(dim=1)
    return variances.clamp(min=FLOOR).sqrt()


def side_scores(margins: Tensor, advantages: Tensor, temperatures: Tensor) -> Tensor:
    """From 0 to 1: how much more a token looks like its own side than like the other."""
    scaled = margins / torch.where(advantages > 0, temperatures[0], temperatures[1])
    return torch.where(advantages == 0, 0.0, scaled.sigmoid())
