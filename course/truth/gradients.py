"""Grade credit by the gradient that it produces."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from course.episodes import Episodes, PerToken
from course.functional.tensors import require_shape
from course.policies import Policy, TablePolicy


def gradient_of(objective: Tensor, policy: Policy) -> Float[Tensor, " parameters"]:
    """The gradient with respect to every trainable parameter, as one vector."""
    parts = torch.autograd.grad(objective, list(policy.trainable().values()))
    return torch.cat([part.flatten() for part in parts])


def token_gradients(policy: Policy, episodes: Episodes) -> Float[Tensor, "tokens parameters"]:
    """The gradient of each real token's log-probability. Only a tiny model can afford this."""
    parameters, found = list(policy.trainable().values()), []
    for row in range(len(episodes)):
        for logprob in policy.logprobs(episodes.select([row]))[0, episodes.mask[row]]:
            parts = torch.autograd.grad(logprob, parameters, retain_graph=True)
            found.append(torch.cat([part.flatten() for part in parts]))
    return torch.stack(found)


def episode_gradients(
    policy: TablePolicy, episodes: Episodes, credit: PerToken
) -> Float[Tensor, "rows parameters"]:
    """Each episode's own estimate, the sum over time of credit times score, for a table."""
    require_shape("credit", credit, episodes.mask.shape, "one entry for each action")
    assert episodes.states is not None
    table = policy.log_table().detach().exp()
    scores = F.one_hot(episodes.tokens, table.shape[1]) - table[episodes.states]
    terms = scores * torch.where(episodes.mask, credit, 0.0).float()[:, :, None]
    places = episodes.states[:, :, None].expand_as(terms)
    return torch.zeros(len(episodes), *table.shape).scatter_add(1, places, terms).flatten(1)


@dataclass(frozen=True)
class GradientGrade:
    cosine: float  # Between the mean estimate and the true gradient.
    bias: float  # The length of their difference, which includes the mean's own sampling error.
    variance: float  # Of one estimate, summed over parameters.
    signal_to_noise: float  # The true gradient's squared length over that variance.


def grade_gradients(
    estimates: Float[Tensor, "samples parameters"], true_gradient: Float[Tensor, " parameters"]
) -> GradientGrade:
    mean, variance = estimates.mean(dim=0), estimates.var(dim=0).sum()
    return GradientGrade(
        cosine=float(F.cosine_similarity(mean, true_gradient, dim=0)),
        bias=float((mean - true_gradient).norm()),
        variance=float(variance),
        signal_to_noise=float(true_gradient.square().sum() / variance),
    )
