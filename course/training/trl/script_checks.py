"""What cannot work in a user's TRL script, and the faults for which TRL has no message."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import wraps
from inspect import iscoroutinefunction
from typing import Any

import torch
from torch import Tensor, nn

from course.credit.episode_level.dapo import DAPO
from course.credit.method import Method
from course.credit.traits import Traits, traits_of
from course.errors import CourseError
from course.losses import LossSettings
from course.training.trl.options import trl_loss
from course.training.trl.script_context import left_to_trl

# The settings of `GRPOConfig` that each of ours decides.
TRL_NAMES = {
    "average": ("loss_type",),
    "beta": ("beta",),
    "clip_low": ("epsilon",),
    "clip_high": ("epsilon_high",),
    "dual_clip": ("delta",),
    "ratio": ("importance_sampling_level", "epsilon", "epsilon_high"),
    "clipping": ("loss_type", "epsilon_high"),
    "top_entropy": ("top_entropy_quantile",),
}
# A method that changes one of these is another method without it.
ESSENTIAL = ("beta", "ratio", "clipping", "top_entropy", "sampler_cap")


def require_fit(method: Method, trainer: Any) -> None:
    args = trainer.args
    traits = traits_of(method)
    _require_sound_model(traits, trainer.model)
    if (args.scale_rewards, args.multi_objective_aggregation) != ("group", "sum_then_normalize"):
        raise CourseError(
            "It turns rewards into advantages itself, so scale_rewards and "
            "multi_objective_aggregation would do nothing. Leave them out. For GRPO without its "
            "division, use method=DrGRPO()."
        )
    if method.loss.ratio == "reply" and not traits.broadcasts:
        raise CourseError(
            "TRL's ratio for a whole completion would erase its credit. Use `course train`."
        )
    _require_same_loss(method, args)
    if trainer.reads_images:
        raise CourseError(
            "It reads text alone. Give a causal language model, and its tokenizer as "
            "processing_class."
        )
    refills = isinstance(method, DAPO) and method.dynamic_sampling
    if refills or type(method).collect not in (Method.collect, DAPO.collect):
        remedy = "Set dynamic_sampling=False" if refills else "Use `course train`"
        raise CourseError(f"It chooses its own episodes, and here TRL samples them. {remedy}.")
    if traits.rewrites_prompts:
        left_to_trl()
    if args.importance_sampling_level != "token" and not traits.broadcasts:
        raise CourseError(
            "One ratio for a whole completion would erase each token's credit. "
            'Keep importance_sampling_level="token".'
        )
    if (trainer.is_fsdp_enabled or trainer.is_deepspeed_enabled) and not traits.broadcasts:
        raise CourseError(
            "Under FSDP and DeepSpeed, which cut the model into pieces, only methods that "
            "broadcast, such as GRPO, are allowed. Use plain data parallelism."
        )


def _require_sound_model(traits: Traits, model: Any) -> None:
    # With a KL penalty TRL adds a copy of the adapter, named "ref", which nothing trains.
    named = model.named_parameters()
    if not any(weight.requires_grad and ".ref." not in name for name, weight in named):
        raise CourseError(
            "All the model's weights are frozen. Load an adapter with "
            "PeftModel.from_pretrained(..., is_trainable=True)."
        )
    if traits.needs_float32 and model.dtype != torch.float32:
        raise CourseError(
            f"Its credit is a small difference of log-probabilities, which {model.dtype} would "
            'drown in rounding. Load the model with dtype="float32".'
        )


def _require_same_loss(method: Method, args: Any) -> None:
    """`GRPOConfig` sets the loss. What a method was asked for must not be dropped in silence."""
    loss = method.loss
    wanted = trl_loss(method.loss)
    if "kl_estimator" in method.loss_options and loss.kl_estimator != "k3":
        raise CourseError(
            f"TRL's KL penalty is always k3, not {loss.kl_estimator}. Leave that out."
        )
    if loss.sampler_cap:
        raise CourseError(
            "TRL corrects for its sampler itself. Leave sampler_cap out, and see "
            "vllm_importance_sampling_mode in GRPOConfig."
        )
    changed = [name for name in ESSENTIAL if getattr(loss, name) != getattr(LossSettings, name)]
    for name in [*method.loss_options, *changed]:
        if lacking := [k for k in TRL_NAMES.get(name, ()) if getattr(args, k) != wanted[k]]:
            settings = " and ".join(f"{key}={wanted[key]!r}" for key in lacking)
            raise CourseError(
                f"Its {name} belongs to the loss, which GRPOConfig sets. Add {settings} there."
            )


def earns_everything(rewards: Mapping[str, float]) -> bool:
    """The default for success. A reward for the format alone, or part marks, is not enough."""
    scored = [reward for reward in rewards.values() if not math.isnan(reward)]
    return bool(scored) and min(scored) > 0 and max(scored) >= 1


def returning_a_list(function: Any, name: str) -> Any:
    """The same function, which now says so if it returns nothing, or one number for a batch."""

    def checked(rewards: Any) -> Any:
        if not isinstance(rewards, Iterable) or isinstance(rewards, str):
            raise CourseError(
                f"The reward function '{name}' returned {rewards!r}. Return a list, with a number "
                "for each completion, or None in the place of one that it does not score."
            )
        return rewards

    @wraps(function, updated=())
    def at_once(**columns: Any) -> Any:
        return checked(function(**columns))

    @wraps(function, updated=())
    async def later(**columns: Any) -> Any:
        return checked(await function(**columns))

    if isinstance(function, nn.Module):
        return function
    return later if any(map(iscoroutinefunction, (function, function.__call__))) else at_once


def require_finite_rewards(rewards: Tensor, names: Sequence[str]) -> None:
    """NaN is TRL's mark for a completion that a function does not score, and so passes."""
    for name, column in zip(names, rewards.T, strict=True):
        if column.isinf().any():
            raise CourseError(
                f"The reward function '{name}' returned infinity, with which nothing can be "
                "compared. Return a finite number, or None."
            )


def leave_lengths_to_trl(method: DAPO, args: Any) -> None:
    """DAPO's rules on length would change the user's rewards and masks."""
    if method.overlong_buffer:
        raise CourseError(
            "Its overlong_buffer would change your rewards. Leave it out, and add "
            "trl.rewards.get_soft_overlong_punishment to reward_funcs."
        )
    if method.mask_truncated and not args.mask_truncated_completions:
        raise CourseError(
            "Its mask_truncated belongs to the loss, which GRPOConfig sets. Set "
            "mask_truncated_completions=True there."
        )
    method.overlong_buffer = 0.0
    method.mask_truncated = False
