"""What cannot work in a TRL script, and why."""

from typing import Any

from course.credit import Method
from course.errors import CourseError
from course.training.script.tasks import left_to_trl

TRL_LOSS_TYPES = {"sequence": "grpo", "token": "dapo", "constant": "dr_grpo"}
TRL_NAMES = {
    "average": "loss_type",
    "beta": "beta",
    "clip_low": "epsilon",
    "clip_high": "epsilon_high",
    "dual_clip": "delta",
}


def require_fit(method: Method, trainer: Any) -> None:
    args = trainer.args
    if (args.scale_rewards, args.multi_objective_aggregation) != ("group", "sum_then_normalize"):
        raise CourseError(
            "It turns rewards into advantages itself, so scale_rewards and "
            "multi_objective_aggregation would do nothing. Leave them out. For GRPO without its "
            "division, use method=DrGRPO()."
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
            "Under FSDP and DeepSpeed, which cut the model into pieces, only GRPO, DrGRPO, RLOO "
            "and DAPO are allowed. Use plain data parallelism."
        )


def _require_same_loss(method: Method, args: Any) -> None:
    """`GRPOConfig` sets the loss. What a method was asked for must not be dropped in silence."""
    for name in [*method.loss_options, *["beta"] * bool(method.loss.beta)]:
        wanted = getattr(method.loss, name)
        if name == "kl_estimator":
            if wanted != "k3":
                raise CourseError(f"TRL's KL penalty is always k3, not {wanted}. Leave that out.")
            continue
        wanted = TRL_LOSS_TYPES[wanted] if name == "average" else wanted
        if getattr(args, TRL_NAMES[name]) != wanted:
            raise CourseError(
                f"Its {name} belongs to the loss, which GRPOConfig sets. "
                f"Add {TRL_NAMES[name]}={wanted!r} there."
            )
