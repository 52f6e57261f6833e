"""The losses of PPO (Schulman et al., 2017, arXiv 1707.06347), and its descendants' changes."""

from collections.abc import Callable

import torch
from torch import Tensor

from course.errors import CourseError, look_up, one_of
from course.functional.groups import GroupIds, group_index, group_sum
from course.functional.tensors import masked, require_shape

AGGREGATIONS = ("sequence", "token", "constant")


def k1(logprobs: Tensor, reference_logprobs: Tensor) -> Tensor:
    """Unbiased for KL(policy, reference) on the policy's samples, but often negative."""
    return logprobs - reference_logprobs


def k2(logprobs: Tensor, reference_logprobs: Tensor) -> Tensor:
    """Never negative, but biased."""
    return k1(logprobs, reference_logprobs) ** 2 / 2


def k3(logprobs: Tensor, reference_logprobs: Tensor) -> Tensor:
    """Unbiased and never negative: k1 plus a term whose mean is zero (DeepSeekMath, Eq. 4)."""
    log_ratio = k1(logprobs, reference_logprobs)
    return torch.expm1(-log_ratio) + log_ratio


KL_ESTIMATORS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {"k1": k1, "k2": k2, "k3": k3}


def importance_ratio(logprobs: Tensor, old_logprobs: Tensor) -> Tensor:
    """How many times as likely each token is now as when it was sampled."""
    return torch.exp(logprobs - old_logprobs.detach())


def gspo_token_ratio(logprobs: Tensor, old_logprobs: Tensor, mask: Tensor) -> Tensor:
    """GSPO-token's ratio (Zheng et al., 2025): the row's value, with each token's own gradient."""
    logprobs = masked(logprobs, mask)
    log_ratio = logprobs - masked(old_logprobs, mask)
    row_mean = log_ratio.sum(dim=1, keepdim=True) / mask.sum(dim=1, keepdim=True).clamp(min=1)
    return torch.exp(row_mean.detach() + logprobs - logprobs.detach())


def ratios(logprobs: Tensor, old_logprobs: Tensor, mask: Tensor, per_sequence: bool) -> Tensor:
    if per_sequence:
        return gspo_token_ratio(logprobs, old_logprobs, mask)
    return importance_ratio(masked(logprobs, mask), masked(old_logprobs, mask))


def clipped_surrogate(
    ratio: Tensor, advantages: Tensor, clip_low: float = 0.2, clip_high: float = 0.2
) -> Tensor:
    """PPO's objective for each token (Eq. 7). Higher is better."""
    require_shape("advantages", advantages, ratio.shape, "one for each ratio")
    clipped = ratio.clamp(1 - clip_low, 1 + clip_high)
    return torch.minimum(ratio * advantages, clipped * advantages)


def cispo_surrogate(logprobs: Tensor, ratio: Tensor, advantages: Tensor, cap: float) -> Tensor:
    """MiniMax-M1's. The ratio is only a weight, so a token that it caps still has a gradient."""
    return ratio.detach().clamp(max=cap) * advantages * logprobs


def truncated_weights(logprobs: Tensor, sampler_logprobs: Tensor, cap: float) -> Tensor:
    """Truncated importance sampling: the trainer's probability over the sampler's, up to `cap`."""
    return importance_ratio(logprobs, sampler_logprobs).clamp(max=cap)


def most_uncertain(entropies: Tensor, mask: Tensor, share: float) -> Tensor:
    """That share of the batch's tokens which have most entropy, and any that tie with them."""
    mask = mask.bool()
    return mask & (entropies >= entropies[mask].quantile(1 - share))


def aggregation_weights(
    mask: Tensor,
    aggregation: str,
    max_tokens: int | None = None,
    trajectory_ids: GroupIds | None = None,
) -> Tensor:
    """Each token's weight in the loss. With weights, a batch can be cut up in any way.

        "sequence"  1 / (batch * its completion's length)    DeepSeekMath, Eq. 3
        "token"     1 / the tokens in the batch              DAPO, Eq. 12
        "constant"  1 / (batch * max_tokens)                 Dr. GRPO, §3.2

    mask            (batch, time), as is the result
    trajectory_ids  (batch,), if the turns of one trajectory are on several rows

    >>> aggregation_weights(torch.tensor([[1, 1], [1, 0]]), "sequence")
    tensor([[0.2500, 0.2500],
            [0.5000, 0.0000]])
    """
    aggregation = one_of("aggregation", aggregation, AGGREGATIONS)
    mask = mask.bool()
    if aggregation == "token":
        return mask / mask.sum().clamp(min=1)
    index = group_index(torch.arange(len(mask)) if trajectory_ids is None else trajectory_ids)
    count = len(index.unique())
    if aggregation == "sequence":
        lengths = group_sum(mask.sum(dim=1), index)
        return mask / (count * lengths.clamp(min=1)[:, None])
    if max_tokens is None:
        raise CourseError("The constant aggregation divides by the length limit: pass max_tokens.")
    return mask / (count * max_tokens)


def policy_loss(
    logprobs: Tensor,
    old_logprobs: Tensor,
    advantages: Tensor,
    weights: Tensor,
    *,
    clip_low: float = 0.2,
    clip_high: float = 0.2,
    dual_clip: float | None = None,
    per_sequence: bool = False,
    cispo: bool = False,
    reference_logprobs: Tensor | None = None,
    beta: float = 0.0,
    kl_estimator: str = "k3",
) -> Tensor:
    """The clipped surrogate with a KL penalty, as a loss (DeepSeekMath, Eq. 3).

        L = sum(w_t * (beta * KL_t - min(ratio_t * A_t, clip(ratio_t) * A_t)))

    logprobs      (batch, time), with a gradient. All the other tensors have its shape
    old_logprobs  under the policy that sampled the tokens
    weights       from `aggregation_weights`
    dual_clip     a ceiling on the ratio of a token with a negative advantage
    per_sequence  one ratio for a whole row, as in GSPO
    cispo         cap the ratio at 1 + clip_high, and stop no gradient

    >>> logprobs = torch.tensor([[-1.0, -2.0]], requires_grad=True)
    >>> weights = aggregation_weights(torch.ones(1, 2), "token")
    >>> policy_loss(logprobs, logprobs, torch.tensor([[1.0, -3.0]]), weights).backward()
    >>> logprobs.grad
    tensor([[-0.5000,  1.5000]])
    """
    given = {"logprobs": logprobs, "old_logprobs": old_logprobs, "advantages": advantages}
    if beta:
        if reference_logprobs is None:
            raise CourseError("A KL penalty needs reference_logprobs. Pass them, or set beta=0.")
        given["reference_logprobs"] = reference_logprobs
    for name, tensor in given.items():
        require_shape(name, tensor, weights.shape, "one entry for each token")

    counted = weights != 0
    ratio = ratios(logprobs, old_logprobs, counted, per_sequence)[counted]
    if dual_clip is not None:
        ratio = ratio.clamp(max=dual_clip)  # A positive advantage is clipped sooner.
    logprobs = logprobs[counted]
    advantages = advantages[counted].detach()
    if cispo:
        losses = -cispo_surrogate(logprobs, ratio, advantages, 1 + clip_high)
    else:
        losses = -clipped_surrogate(ratio, advantages, clip_low, clip_high)
    if beta:
        estimate = look_up("KL estimator", kl_estimator, KL_ESTIMATORS)
        losses = losses + beta * estimate(logprobs, given["reference_logprobs"][counted])
    return (weights[counted] * losses).sum()


def value_loss(
    values: Tensor, old_values: Tensor, targets: Tensor, weights: Tensor, clip: float = 0.2
) -> Tensor:
    """A critic's squared error (PPO, §5). The clip comes from implementations.

        L = sum(w_t * max((V_t - G_t) ** 2, (clip(V_t, old_t - clip, old_t + clip) - G_t) ** 2))

    values   (batch, time), with a gradient. All the other tensors have its shape
    weights  from `aggregation_weights`

    >>> value_loss(*torch.tensor([[[0.9]], [[0.5]], [[1.0]], [[1.0]]]))
    tensor(0.0900)
    """
    require_shape("targets", targets, values.shape, "one for each value")
    kept_near = old_values + (values - old_values).clamp(-clip, clip)
    errors = torch.maximum((values - targets) ** 2, (kept_near - targets) ** 2)
    return (masked(errors, weights != 0) * weights).sum()


def ranking_loss(scores: Tensor, wins: Tensor) -> Tensor:
    """Bradley-Terry over every pair [i, j] that `wins` marks, and zero if there is none."""
    losses = -torch.nn.functional.logsigmoid(scores[:, None] - scores)
    return (losses * wins).sum() / wins.sum().clamp(min=1)
