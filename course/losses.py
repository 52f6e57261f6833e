"""The policy loss: its ratios, its clipping, its averages and its KL penalty."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from course.episodes import (
    PerToken,
    RowIds,
    TokenMask,
    require_shape,
    sum_within,
)
from course.errors import CourseError, one_of, require_number

AVERAGES = ("sequence", "token", "constant")
RATIOS = ("token", "reply")
CLIPPINGS = ("ppo", "cispo")


def k1(logprobs: Tensor, reference_logprobs: Tensor) -> Tensor:
    """Unbiased for KL(policy, reference) on the policy's samples, but often negative."""
    return logprobs - reference_logprobs


def k2(logprobs: Tensor, reference_logprobs: Tensor) -> Tensor:
    """Never negative, but biased."""
    return k1(logprobs, reference_logprobs) ** 2 / 2


def k3(logprobs: Tensor, reference_logprobs: Tensor) -> Tensor:
    """Unbiased and never negative: k1 plus a term whose mean is zero."""
    log_ratio = k1(logprobs, reference_logprobs)
    return torch.expm1(-log_ratio) + log_ratio


KL_ESTIMATORS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {"k1": k1, "k2": k2, "k3": k3}


@dataclass(frozen=True)
class LossSettings:
    """How credit becomes a loss.

    average       "sequence" (within each reply first), "token" (over the batch) or "constant"
    clip_low      how far below 1 the ratio may fall before its gradient stops
    clip_high     how far above 1 it may rise
    beta          the weight of the KL penalty against the starting policy
    kl_estimator  "k3"; or, in the teaching loop only, "k1" or "k2"
    dual_clip     a ceiling on the ratio of a token with a negative advantage
    ratio         one for each "token", or one for a whole "reply" or turn, as in GSPO
    clipping      "ppo" stops a token's gradient. "cispo" only caps it, at 1 + clip_high
    top_entropy   the share of a batch's tokens, those of most entropy, that keep their credit
    sampler_cap   correct for a sampler that disagrees with the trainer, by a weight of at most this
    """

    average: str = "sequence"
    clip_low: float = 0.2
    clip_high: float = 0.2
    beta: float = 0.0
    kl_estimator: str = "k3"
    dual_clip: float | None = None
    ratio: str = "token"
    clipping: str = "ppo"
    top_entropy: float = 1.0
    sampler_cap: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "average", one_of("average", self.average, AVERAGES))
        estimator = one_of("KL estimator", self.kl_estimator, KL_ESTIMATORS)
        object.__setattr__(self, "kl_estimator", estimator)
        require_number("clip_low", self.clip_low, 0, 1)
        require_number("clip_high", self.clip_high, 0)
        require_number("beta", self.beta, 0)
        if self.dual_clip is not None:
            require_number("dual_clip", self.dual_clip, 1 + self.clip_high)
        object.__setattr__(self, "ratio", one_of("ratio", self.ratio, RATIOS))
        object.__setattr__(self, "clipping", one_of("clipping", self.clipping, CLIPPINGS))
        require_number("top_entropy", self.top_entropy, 1e-6, 1)
        if self.sampler_cap is not None:
            require_number("sampler_cap", self.sampler_cap, 1)
        if self.clipping == "cispo" and self.dual_clip is not None:
            raise CourseError("CISPO's clipping already caps every ratio. Set dual_clip=null.")


def importance_ratio(logprobs: Tensor, old_logprobs: Tensor) -> Tensor:
    """How many times as likely each token is now as when it was sampled."""
    return torch.exp(logprobs - old_logprobs.detach())


def gspo_token_ratio(logprobs: PerToken, old_logprobs: PerToken, mask: TokenMask) -> PerToken:
    """GSPO-token's ratio (Zheng et al., 2025): the row's value, with each token's own gradient."""
    logprobs = torch.where(mask, logprobs, 0.0)
    log_ratio = logprobs - torch.where(mask, old_logprobs, 0.0)
    row_mean = log_ratio.sum(dim=1, keepdim=True) / mask.sum(dim=1, keepdim=True).clamp(min=1)
    return torch.exp(row_mean.detach() + logprobs - logprobs.detach())


def ratios(
    logprobs: PerToken, old_logprobs: PerToken, mask: TokenMask, settings: LossSettings
) -> PerToken:
    if settings.ratio == "reply":
        return gspo_token_ratio(logprobs, old_logprobs, mask)
    # Selecting, unlike multiplying by zero, keeps a NaN in the padding out of the gradient.
    return importance_ratio(logprobs.where(mask, 0.0), old_logprobs.where(mask, 0.0))


def cispo_surrogate(logprobs: Tensor, ratio: Tensor, advantages: Tensor, cap: float) -> Tensor:
    """The ratio is only a weight, so a token that it caps still has a gradient."""
    return ratio.detach().clamp(max=cap) * advantages * logprobs


def truncated_weights(logprobs: Tensor, sampler_logprobs: Tensor, cap: float) -> Tensor:
    """Truncated importance sampling: the trainer's probability over the sampler's, up to `cap`."""
    return importance_ratio(logprobs, sampler_logprobs).clamp(max=cap)


def most_uncertain(entropies: PerToken, mask: TokenMask, share: float) -> TokenMask:
    """That share of the batch's tokens which have most entropy, and any that tie with them."""
    return mask & (entropies >= entropies[mask].quantile(1 - share))


def clipped_surrogate(
    ratio: Tensor, advantages: Tensor, clip_low: float = 0.2, clip_high: float = 0.2
) -> Tensor:
    """PPO's objective for each token (Schulman et al., 2017). Higher is better."""
    require_shape("advantages", advantages, ratio.shape, "one for each ratio")
    return torch.minimum(ratio * advantages, ratio.clamp(1 - clip_low, 1 + clip_high) * advantages)


def is_clipped(ratio: Tensor, advantages: Tensor, settings: LossSettings) -> Tensor:
    """Where clipping has switched a token's gradient off."""
    if settings.clipping == "cispo":
        return torch.zeros_like(ratio, dtype=torch.bool)
    too_high = (ratio > 1 + settings.clip_high) & (advantages > 0)
    return too_high | ((ratio < 1 - settings.clip_low) & (advantages < 0))


def average_weights(
    mask: TokenMask, average: str, max_tokens: int | None = None, episode_ids: RowIds | None = None
) -> PerToken:
    """Each token's weight in the batch's loss.

    sequence  a mean over each episode's tokens, then over episodes (GRPO)
    token     one mean over all the tokens of the batch (DAPO)
    constant  a sum over each episode's tokens divided by `max_tokens`, then a mean (Dr. GRPO)

    With the average written as weights, a batch can be cut into micro-batches in any way.
    """
    average = one_of("average", average, AVERAGES)
    ids = torch.arange(len(mask)) if episode_ids is None else episode_ids
    count = len(ids.unique())
    if average == "token":
        return mask / mask.sum().clamp(min=1)
    if average == "sequence":
        return mask / (count * sum_within(mask.sum(dim=1), ids).clamp(min=1)[:, None])
    if max_tokens is None:
        raise CourseError("The constant average divides by the length limit: pass max_tokens.")
    return mask / (count * max_tokens)


def policy_loss(
    logprobs: PerToken,
    old_logprobs: PerToken,
    reference_logprobs: PerToken | None,
    advantages: PerToken,
    weights: PerToken,
    settings: LossSettings,
) -> Tensor:
    """The weighted sum of each token's KL penalty minus its surrogate."""

    def counted(name: str, values: Tensor) -> Tensor:
        require_shape(name, values, weights.shape, "one entry for each token")
        return values[weights != 0]

    current, credit = counted("logprobs", logprobs), counted("advantages", advantages).detach()
    require_shape("old_logprobs", old_logprobs, weights.shape, "one entry for each token")
    ratio = counted("ratio", ratios(logprobs, old_logprobs, weights != 0, settings))
    if settings.dual_clip is not None:
        ratio = ratio.clamp(max=settings.dual_clip)  # A positive advantage is clipped sooner.
    if settings.clipping == "cispo":
        losses = -cispo_surrogate(current, ratio, credit, 1 + settings.clip_high)
    else:
        losses = -clipped_surrogate(ratio, credit, settings.clip_low, settings.clip_high)
    if settings.beta:
        if reference_logprobs is None:
            raise CourseError("A KL penalty needs reference_logprobs. Pass them, or set beta=0.")
        reference = counted("reference_logprobs", reference_logprobs)
        losses = losses + settings.beta * KL_ESTIMATORS[settings.kl_estimator](current, reference)
    return (counted("weights", weights) * losses).sum()
