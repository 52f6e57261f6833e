"""DelTA (Zhang, Wu and Lin, 2026, arXiv 2605.21467): DAPO with a weight on every token."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from course.credit.context import Context
from course.credit.episode_level.dapo import DAPO
from course.credit.extra_work import ExtraWork, RunSize
from course.credit.token_level.discriminator import (
    Flat,
    Proxies,
    bounded_weights,
    discriminate,
    self_normalised,
    token_proxies,
)
from course.episodes import Episodes, PerToken
from course.errors import CourseError, one_of, require_flag, require_number, require_whole
from course.plumbing.limits import MOST_REPEATS
from course.policies import LanguagePolicy

PROXIES = ("own_row", "hidden")
ABLATIONS = ("top_half", "random_half", "bottom_half", "shuffled")
TOKENS_AT_ONCE = 256  # When logits are needed, since a vocabulary can be large.


@torch.no_grad()
def hidden_gradients(policy: LanguagePolicy, hidden: Proxies, tokens: Tensor) -> Proxies:
    """The gradient of each token's log-probability with respect to the state that predicts it."""
    head = policy.model.get_output_embeddings()
    pieces = hidden.to(head.weight).split(TOKENS_AT_ONCE)
    chances = ((head(piece) / policy.temperature).softmax(dim=1) for piece in pieces)
    expected = torch.cat([c @ head.weight for c in chances])
    return (head.weight[tokens] - expected).float().cpu()


class DelTA(DAPO):
    """Scale each token's advantage by how typical its gradient is of its own side.

    refinements       K, the number of times that the centroids are recomputed
    lam_min           the lowest weight, before the weights are rescaled to a mean of 1
    lam_max           the highest
    proxy             the gradient with respect to the token's "own_row" of the output layer, or
                      to the "hidden" state that enters it
    per_group         separate centroids for each problem, in place of one pair for the batch
    ablation          train only on the "top_half", a "random_half" or the "bottom_half" of the
                      tokens by weight; or keep them all, with the weights "shuffled"

    As in the paper, dead groups are not replaced unless `dynamic_sampling` is set.
    """

    needs = "a language model"
    # Under a tight limit, DAPO's two rules on length would fall on right completions too.
    pretrained_options = {"overlong_buffer": 0.0, "mask_truncated": False}
    loss = replace(DAPO.loss, dual_clip=10.0)

    def __init__(
        self,
        refinements: int = 1,
        lam_min: float = 0.8,
        lam_max: float = 1.2,
        proxy: str = "own_row",
        per_group: bool = False,
        ablation: str | None = None,
        dynamic_sampling: bool = False,
        **dapo_options: Any,
    ) -> None:
        super().__init__(dynamic_sampling=dynamic_sampling, **dapo_options)
        require_whole("refinements", refinements, 0, MOST_REPEATS)
        require_number("lam_min", lam_min, 0)
        require_number("lam_max", lam_max, lam_min)
        require_flag("per_group", per_group)
        self.refinements, self.lam_min, self.lam_max = refinements, lam_min, lam_max
        self.proxy, self.per_group = one_of("proxy", proxy, PROXIES), per_group
        self.ablation = None if ablation is None else one_of("ablation", ablation, ABLATIONS)

    def extra_work(self, size: RunSize) -> ExtraWork:
        return ExtraWork(passes=1, vectors_for_a_token=4)  # Hidden states and proxies.

    def prepare(self, context: Context) -> None:
        if not isinstance(context.policy, LanguagePolicy):
            raise CourseError("DelTA reads a language model's hidden states. Use a task in text.")

    @torch.no_grad()
    def proxies(self, episodes: Episodes, context: Context) -> Proxies:
        """A stand-in for each real token's gradient."""
        self.prepare(context)
        hidden = context.hidden_states(episodes)[episodes.mask]
        if self.proxy == "own_row":
            return token_proxies(hidden, episodes.logprobs[episodes.mask].exp())
        assert isinstance(context.policy, LanguagePolicy)
        return hidden_gradients(context.policy, hidden, episodes.tokens[episodes.mask])

    def weights(self, proxies: Proxies, advantages: Flat, context: Context) -> Flat:
        """The weights, with a mean of 1, of tokens that share one pair of centroids."""
        scores = discriminate(proxies, advantages, self.refinements).scores
        weights = bounded_weights(scores, self.lam_min, self.lam_max)
        if self.ablation:
            sided = advantages != 0
            weights[sided] = self._ablated(weights[sided], context)
        return self_normalised(weights)

    def _ablated(self, weights: Flat, context: Context) -> Flat:
        generator = torch.Generator().manual_seed(context.rng.getrandbits(63))
        if self.ablation in ("random_half", "shuffled"):
            weights = weights[torch.randperm(len(weights), generator=generator)]
        if self.ablation == "shuffled":
            return weights
        ranks = weights.argsort(descending=self.ablation != "bottom_half", stable=True).argsort()
        return 2.0 * (ranks < len(ranks) / 2)

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        credit = super().credit(episodes, context)
        proxies, advantages = self.proxies(episodes, context), credit[episodes.mask]
        scopes = (episodes.group_ids * self.per_group).repeat_interleave(episodes.lengths)
        weights = torch.ones_like(advantages)
        for scope in scopes.unique():
            inside = scopes == scope
            weights[inside] = self.weights(proxies[inside], advantages[inside], context)
        return credit.masked_scatter(episodes.mask, weights * advantages)
