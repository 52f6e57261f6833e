"""DelTA (Zhang, Wu and Lin, 2026, arXiv 2605.21467). Its rule is `functional.delta`."""

from dataclasses import replace
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from course.credit.context import Context, require_text
from course.credit.episode_level.dapo import DAPO
from course.credit.traits import ExtraWork, RunSize
from course.episodes import Episodes, PerToken
from course.errors import require_number
from course.functional.delta import delta_weights, self_normalised, token_proxies
from course.plumbing.limits import MAX_REPEATS
from course.plumbing.options import NonNegative
from course.policies.language import LanguagePolicy

TOKENS_AT_ONCE = 256  # When logits are needed, since a vocabulary can be large.


@torch.no_grad()
def hidden_gradients(policy: LanguagePolicy, hidden: Tensor, tokens: Tensor) -> Tensor:
    """The gradient of each token's log-probability with respect to the state that predicts it."""
    head = policy.model.get_output_embeddings()
    expected = [
        (head(piece) / policy.temperature).softmax(dim=1) @ head.weight
        for piece in hidden.to(head.weight).split(TOKENS_AT_ONCE)
    ]
    return (head.weight[tokens] - torch.cat(expected)).float().cpu()


class DelTA(DAPO):
    """Scale each token's advantage by how typical its gradient is of its own side."""

    needs = "a language model"
    loss = replace(DAPO.loss, dual_clip=10.0)

    refinements: int = Field(
        1,
        ge=0,
        le=MAX_REPEATS,
        description="K, the number of times that the centroids are recomputed",
    )
    lam_min: NonNegative = Field(
        0.8, description="the lowest weight, before the weights are rescaled to a mean of 1"
    )
    lam_max: NonNegative = Field(1.2, description="the highest")
    proxy: Literal["own_row", "hidden"] = Field(
        "own_row",
        description='the gradient with respect to the token\'s "own_row" of the output layer, '
        'or to the "hidden" state that enters it',
    )
    per_group: bool = Field(
        False, description="separate centroids for each problem, in place of one pair for the batch"
    )
    ablation: Literal["top_half", "random_half", "bottom_half", "shuffled"] | None = Field(
        None,
        description='train only on the "top_half", a "random_half" or the "bottom_half" '
        'of the tokens by weight; or keep all, with the weights "shuffled"',
    )
    dynamic_sampling = False  # As in the paper.
    only_reports = True
    _weight_std = 0.0

    def __post_init__(self) -> None:
        require_number("lam_max", self.lam_max, self.lam_min)

    def extra_work(self, size: RunSize) -> ExtraWork:
        return ExtraWork(passes=1, vectors_for_a_token=4)  # Hidden states and proxies.

    def prepare(self, context: Context) -> None:
        require_text(self, context, "a language model's hidden states")

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        broadcast = super().credit(episodes, context)
        advantages = broadcast[episodes.mask]  # (tokens,)
        proxies = self.proxies(episodes, context)  # (tokens, width)
        scopes = (episodes.group_ids * self.per_group).repeat_interleave(episodes.lengths)
        weights = torch.ones_like(advantages)
        for scope in scopes.unique():
            inside = scopes == scope
            weights[inside] = self.weights(proxies[inside], advantages[inside], context)
        self._weight_std = (
            float(weights[advantages != 0].std(correction=0).nan_to_num())
            if advantages.any()
            else 0.0
        )
        return broadcast.masked_scatter(episodes.mask, weights * advantages)

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        return super().update(episodes, context) | {"weight_std": self._weight_std}

    @torch.no_grad()
    def proxies(self, episodes: Episodes, context: Context) -> Tensor:
        """A stand-in for each real token's gradient."""
        self.prepare(context)
        hidden = context.hidden_states(episodes)[episodes.mask]
        if self.proxy == "own_row":
            return token_proxies(hidden, episodes.logprobs[episodes.mask].exp())
        assert isinstance(context.policy, LanguagePolicy)
        return hidden_gradients(context.policy, hidden, episodes.tokens[episodes.mask])

    def weights(self, proxies: Tensor, advantages: Tensor, context: Context) -> Tensor:
        """The weights, with a mean of 1, of tokens that share one pair of centroids."""
        weights = delta_weights(proxies, advantages, self.refinements, self.lam_min, self.lam_max)
        if self.ablation:
            has_a_side = advantages != 0
            weights[has_a_side] = self._ablated(weights[has_a_side], context)
        return self_normalised(weights)

    def _ablated(self, weights: Tensor, context: Context) -> Tensor:
        generator = torch.Generator().manual_seed(context.rng.getrandbits(63))
        if self.ablation in ("random_half", "shuffled"):
            weights = weights[torch.randperm(len(weights), generator=generator)]
        if self.ablation == "shuffled":
            return weights
        ranks = weights.argsort(descending=self.ablation != "bottom_half", stable=True).argsort()
        return 2.0 * (ranks < len(ranks) / 2)
