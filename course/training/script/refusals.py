"""What cannot work in a TRL script, and why."""

from typing import Any

import torch

from course.credit import Method
from course.errors import CourseError
from course.losses import LossSettings
from course.training.script.tasks import left_to_trl
from course.training.trl_options import trl_loss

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
    _require_sound_model(method, trainer.model)
    if (args.scale_rewards, args.multi_objective_aggregation) != ("group", "sum_then_normalize"):
        raise CourseError(
            "It turns rewards into advantages itself, so scale_rewards and "
            "multi_objective_aggregation would do nothing. Leave them out. For GRPO without its "
            "division, use method=DrGRPO()."
        )
    if method.loss.ratio == "reply" and not method.broadcasts:
        raise CourseError(
            "TRL's ratio for a whole reply would erase its credit. Use `course train`."
        )
    _require_same_loss(method, args)
    if trainer.reads_images:
        raise CourseError(
            "It reads text alone. Give a causal language model, and its tokenizer as "
            "processing_class."
        )
    if method.chooses_episodes:
        can_stop = "dynamic_sampling" in method.option_names()
        remedy = "Set dynamic_sampling=False" if can_stop else "Use `course train`"
        raise CourseError(f"It chooses its own episodes, and here TRL samples them. {remedy}.")
    if method.rewrites_prompts:
        left_to_trl()
    if args.importance_sampling_level != "token" and not method.broadcasts:
        raise CourseError(
            "One ratio for a whole reply would erase each token's credit. "
            'Keep importance_sampling_level="token".'
        )
    if (trainer.is_fsdp_enabled or trainer.is_deepspeed_enabled) and not method.broadcasts:
        raise CourseError(
            "Under FSDP and DeepSpeed, which cut the model into pieces, only methods that "
            "broadcast, such as GRPO, are allowed. Use plain data parallelism."
        )


def _require_sound_model(method: Method, model: Any) -> None:
    # With a KL penalty TRL adds a copy of the adapter, named "ref", which nothing trains.
    named = model.named_parameters()
    if not any(weight.requires_grad and ".ref." not in name for name, weight in named):
        raise CourseError(
            "All the model's weights are frozen. Load an adapter with "
            "PeftModel.from_pretrained(..., is_trainable=True)."
        )
    if method.needs_float32 and model.dtype != torch.float32:
        raise CourseError(
            f"Its credit is a small difference of log-probabilities, which {model.dtype} would "
            'drown in rounding. Load the model with dtype="float32".'
        )


def _require_same_loss(method: Method, args: Any) -> None:
    """`GRPOConfig` sets the loss. What a method was asked for must not be dropped in silence."""
    loss, wanted = method.loss, trl_loss(method.loss)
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
