"""The settings of the policy loss. Its mathematics is in `course.functional.losses`."""

from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

from course import functional
from course.episodes import PerToken
from course.errors import CourseError, require_number
from course.plumbing.options import NonNegative, Positive, Share, validate_fields


@dataclass(frozen=True)
class LossSettings:
    """How advantages become a loss. Every method takes these as options."""

    average: Annotated[
        Literal["sequence", "token", "constant"],
        Field(
            description='the aggregation: within each "sequence" first, over every "token" '
            'of the batch, or by a "constant"'
        ),
    ] = "sequence"
    clip_low: Annotated[
        Share, Field(description="how far below 1 the ratio may fall before its gradient stops")
    ] = 0.2
    clip_high: Annotated[NonNegative, Field(description="how far above 1 it may rise")] = 0.2
    beta: Annotated[
        NonNegative, Field(description="the weight of the KL penalty against the starting policy")
    ] = 0.0
    kl_estimator: Annotated[
        Literal["k1", "k2", "k3"],
        Field(description='"k3"; or, in the teaching loop only, "k1" or "k2"'),
    ] = "k3"
    dual_clip: Annotated[
        Positive | None,
        Field(description="a ceiling on the ratio of a token with a negative advantage"),
    ] = None
    ratio: Annotated[
        Literal["token", "reply"],
        Field(
            description='one for each "token", or "reply" for one over a whole completion or turn'
        ),
    ] = "token"
    clipping: Annotated[
        Literal["ppo", "cispo"],
        Field(description='"ppo" stops a gradient. "cispo" only caps it, at 1 + clip_high'),
    ] = "ppo"
    top_entropy: Annotated[
        float,
        Field(
            gt=0, le=1, description="the share of tokens, those of most entropy, that are trained"
        ),
    ] = 1.0
    sampler_cap: Annotated[
        float | None,
        Field(ge=1, description="the largest weight in a correction for sampler mismatch"),
    ] = None

    def __post_init__(self) -> None:
        validate_fields(self, LossSettings)
        if self.dual_clip is not None:
            require_number("dual_clip", self.dual_clip, 1 + self.clip_high)
            if self.clipping == "cispo":
                raise CourseError("CISPO's clipping already caps every ratio. Set dual_clip=null.")

    @property
    def per_sequence(self) -> bool:
        return self.ratio == "reply"


def policy_loss(
    logprobs: PerToken,
    old_logprobs: PerToken,
    reference_logprobs: PerToken | None,
    advantages: PerToken,
    weights: PerToken,
    settings: LossSettings,
) -> Tensor:
    return functional.policy_loss(
        logprobs,
        old_logprobs,
        advantages,
        weights,
        clip_low=settings.clip_low,
        clip_high=settings.clip_high,
        dual_clip=settings.dual_clip,
        per_sequence=settings.per_sequence,
        cispo=settings.clipping == "cispo",
        reference_logprobs=reference_logprobs,
        beta=settings.beta,
        kl_estimator=settings.kl_estimator,
    )


def is_clipped(ratio: Tensor, advantages: Tensor, settings: LossSettings) -> Tensor:
    """Where clipping has switched a token's gradient off."""
    if settings.clipping == "cispo":
        return torch.zeros_like(ratio, dtype=torch.bool)
    too_high = (ratio > 1 + settings.clip_high) & (advantages > 0)
    too_low = (ratio < 1 - settings.clip_low) & (advantages < 0)
    return too_high | too_low
