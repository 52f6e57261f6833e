"""13 · DelTA: the exercises' answers, and the mistakes that get a hint."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, tensor

from course.arena.grading import Flat
from course.chapters.assembly import Assembly, Results, credit_of, written_chains
from course.chapters.exercise import Exercise, noise
from course.chapters.shared_cases import bounded_weights
from course.credit import Context
from course.credit.delta import DelTA
from course.credit.episode_level.dapo import DAPO
from course.episodes import Episodes, PerToken
from course.functional.delta import (
    discriminate,
    self_normalised,
    side_centroids,
    side_margins,
    side_scores,
    side_temperatures,
    token_proxies,
)


class YourDelTA(DelTA):
    def __init__(self, proxy: str = "own_row") -> None:
        super().__init__(proxy=proxy)


class _Unrefined(YourDelTA):
    def weights(self, proxies: Tensor, advantages: Flat, context: Context) -> Flat:
        return DelTA(refinements=0).weights(proxies, advantages, context)


class _BareScores(YourDelTA):
    def weights(self, proxies: Tensor, advantages: Flat, context: Context) -> Flat:
        return discriminate(proxies, advantages).scores


class _WeightsAlone(YourDelTA):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return super().credit(episodes, context) / DAPO().credit(episodes, context)


class _OneProxy(YourDelTA):
    def proxies(self, episodes: Episodes, context: Context) -> Tensor:
        return DelTA().proxies(episodes, context)


def _trial(method: Any) -> Results:
    found = {}
    for method.proxy in ("own_row", "hidden"):
        found[f"The credit with the proxy {method.proxy}"] = credit_of(method, *written_chains())
        found[f"The result of `proxies` with {method.proxy}"] = method.proxies(*written_chains())
    return found


WHOLE = Assembly(
    YourDelTA,
    _trial,
    {
        "The paper refines the centroids once.": _Unrefined,
        "You multiplied by the scores. Turn them into weights near 1 first.": _BareScores,
        "Those are the weights. Multiply them into DAPO's advantages.": _WeightsAlone,
        "You always use the first proxy. Look at `self.proxy`.": _OneProxy,
    },
)


def _refined(proxies: Tensor, advantages: Tensor, refinements: int, lagged: bool) -> Tensor:
    """Refinement with a temperature that is always fresh, or one that is never renewed."""
    centroids, first, scores = discriminate(proxies, advantages, 0)
    for _ in range(refinements):
        centroids = side_centroids(proxies, advantages, scores)
        margins = side_margins(proxies, advantages, centroids)
        temperatures = first if lagged else side_temperatures(margins, advantages)
        scores = side_scores(margins, advantages, temperatures)
    return scores


def _predicted(gradients: Tensor, advantages: Tensor, candidates: Tensor, rate: float) -> Tensor:
    return rate * candidates @ (advantages @ gradients)


def _unweighted(proxies: Tensor, advantages: Tensor, scores: Tensor) -> Tensor:
    return side_centroids(proxies, advantages.sign(), scores)


def _unscored(proxies: Tensor, advantages: Tensor, scores: Tensor) -> Tensor:
    return side_centroids(proxies, advantages, torch.ones_like(scores))


_PROXIES = tensor([[1.0, 0.0], [1.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 0.0], [0.0, -1.0]])
_SIGNS = tensor([1.0, 1.0, 1.0, -1.0, -1.0, -1.0])
_ADVANTAGES = tensor([1.5, 0.5, 0.0, -0.3, -2.0, 0.5, -0.3, 1.5, -2.0])

EXERCISES = {
    "predicted_changes": Exercise(
        _predicted,
        [
            (tensor([[1.0, 0.0], [1.0, 1.0]]), tensor([1.0, -1.0]), tensor([[1.0, 0.0]]), 0.1),
            (noise(5, 3), noise(5, seed=1), noise(4, 3, seed=2), 0.5),
        ],
        {
            "Your sign is reversed. The update climbs the objective, so it adds the gradients of "
            "good tokens.": lambda *given: -_predicted(*given),
            "You averaged over the training tokens. This update is their sum.": (
                lambda gradients, *rest: _predicted(gradients, *rest) / len(gradients)
            ),
        },
    ),
    "token_proxies": Exercise(
        lambda hidden, logprobs: token_proxies(hidden, logprobs.exp()),
        [(tensor([[2.0, 4.0]]), tensor([0.75]).log()), (noise(5, 3), -noise(5, seed=1).abs())],
        {
            "You used the log-probability as if it were the probability.": token_proxies,
            "You multiplied by p. A token that is already certain has no gradient: use 1 − p.": (
                lambda hidden, logprobs: hidden * logprobs.exp()[:, None]
            ),
        },
    ),
    "side_centroids": Exercise(
        side_centroids,
        [(_PROXIES, _SIGNS, torch.ones(6)), (noise(9, 4), _ADVANTAGES, noise(9, seed=1).sigmoid())],
        {
            "Every token of a side counted equally, apart from its score. Weigh it by the size of "
            "its advantage too.": _unweighted,
            "You left out the scores, so refinement would never move the centroids.": (_unscored),
            "Your negative centroid points the opposite way. Weigh by |A|, not by A.": (
                lambda *given: side_centroids(*given) * tensor([[1.0], [-1.0]])
            ),
        },
    ),
    "refined_scores": Exercise(
        lambda *given: discriminate(*given).scores,
        [(_PROXIES, _SIGNS, 1), (noise(9, 4), _ADVANTAGES, 0), (noise(9, 4), _ADVANTAGES, 3)],
        {
            "You recomputed the temperatures from the new margins. They lag: each round uses the "
            "spread of the margins before it.": partial(_refined, lagged=False),
            "You kept the first temperatures throughout. That is right for one refinement, but "
            "from the second they must follow, one round behind.": (partial(_refined, lagged=True)),
        },
    ),
    "token_weights": Exercise(
        lambda scores, low, high: self_normalised(bounded_weights(scores, low, high)),
        [(tensor([0.5, 1.0]), 0.8, 1.2), (noise(7).sigmoid(), 0.5, 1.2)],
        {
            "Your weights are in the range, but their mean is not 1, so they would also change "
            "the size of the step.": bounded_weights,
            "Your weights add up to 1. The loss already averages over tokens, so their mean must "
            "be 1.": lambda scores, low, high: (
                self_normalised(bounded_weights(scores, low, high)) / len(scores)
            ),
        },
    ),
    "YourDelTA": WHOLE,
}
