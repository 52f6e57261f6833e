"""Which of TRL's own settings may be passed through, and why the others cannot work."""

import difflib
from collections.abc import Mapping
from typing import Any

from course.errors import CourseError
from course.losses import LossSettings

# These change where the logs go or how fast a step is, and never what is learned.
ALLOWED = (
    *("report_to", "run_name", "project", "output_dir", "trackio_space_id"),
    *("log_level", "disable_tqdm", "skip_memory_metrics"),
    *("activation_checkpointing", "activation_checkpointing_kwargs"),
    *("gradient_checkpointing", "gradient_checkpointing_kwargs"),
    *("tf32", "full_determinism", "torch_empty_cache_steps"),
    *("ddp_backend", "ddp_timeout", "ddp_bucket_cap_mb"),
    *("use_vllm", "vllm_mode", "vllm_model_impl", "vllm_enable_sleep_mode", "vllm_group_port"),
    *("vllm_server_base_url", "vllm_server_host", "vllm_server_port", "vllm_server_timeout"),
    *("vllm_gpu_memory_utilization", "vllm_max_model_length", "vllm_tensor_parallel_size"),
)
TRL_LOSS_TYPES = {"sequence": "grpo", "token": "dapo", "constant": "dr_grpo"}
_SAME_DISTRIBUTION = (
    "the policy gradient needs completions drawn from the very model that scores them"
)
_OWN_RATE = "the course owns the optimiser. Use --learning-rate, --weight-decay or `Settings`"
_OWN_BATCH = "the course forms the batches. Use --prompts, --group-size and --micro-batches"
_OWN_CREDIT = "the method computes the credit and the loss. See --method-option"
_WHOLE_MODEL = (
    "sampling and critics need the whole model in every process. Use plain data parallelism"
)

# A setting, the one value of it that can work, and the reason.
ONLY_VALUES: dict[str, tuple[Any, str]] = {
    "temperature": (1.0, _SAME_DISTRIBUTION),
    "top_p": (1.0, _SAME_DISTRIBUTION),
    "top_k": (0, _SAME_DISTRIBUTION),
    "min_p": (None, _SAME_DISTRIBUTION),
    "repetition_penalty": (1.0, _SAME_DISTRIBUTION),
    "importance_sampling_level": (
        "token",
        "one ratio for a whole completion erases each token's credit. Use --method-option "
        "ratio=reply",
    ),
    "vllm_importance_sampling_correction": (
        False,
        "vLLM's own probabilities are already the denominator of the clipped ratio",
    ),
    "fp16": (False, "it overflows now and then, which would stop the run. See --precision"),
    "deepspeed": (None, _WHOLE_MODEL),
    "fsdp": (None, _WHOLE_MODEL),
}
# Settings that TRL would accept, and that would do nothing or break the count of steps.
SET_ELSEWHERE = {
    **dict.fromkeys(
        ("learning_rate", "lr_scheduler_type", "warmup_steps", "optim", "weight_decay"), _OWN_RATE
    ),
    **dict.fromkeys(
        (
            "num_generations",
            "per_device_train_batch_size",
            "gradient_accumulation_steps",
            "generation_batch_size",
            "steps_per_generation",
        ),
        _OWN_BATCH,
    ),
    **dict.fromkeys(
        ("beta", "loss_type", "scale_rewards", "mask_truncated_completions"), _OWN_CREDIT
    ),
    "max_completion_length": "the course sets that limit. Use --max-tokens",
    "num_iterations": "the course counts the updates. Use --updates-per-batch",
    "seed": "the course seeds every step. Use --seed",
    "bf16": "the course sets the precision. Use --precision",
    "chat_template_kwargs": "the course renders the prompts. See --thinking",
    "generation_kwargs": _SAME_DISTRIBUTION,
    "max_steps": "the course counts the steps. Use --steps",
    "logging_steps": "each step's log is also what ends that step",
}


def trl_loss(loss: LossSettings) -> dict[str, Any]:
    """The loss under the names of `GRPOConfig`."""
    is_cispo = loss.clipping == "cispo"
    return {
        "loss_type": "cispo" if is_cispo else TRL_LOSS_TYPES[loss.average],
        "epsilon": loss.clip_low,
        "epsilon_high": loss.clip_high + 1 if is_cispo else loss.clip_high,  # There it is the cap.
        "delta": loss.dual_clip,
        "importance_sampling_level": "sequence" if loss.ratio == "reply" else "token",
        "top_entropy_quantile": loss.top_entropy,
        "beta": loss.beta,
    }


def is_allowed(name: str, value: Any) -> bool:
    return name in ALLOWED or (name in ONLY_VALUES and value == ONLY_VALUES[name][0])


def require_allowed(options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        if is_allowed(name, value):
            continue
        if name in SET_ELSEWHERE:
            raise CourseError(f"TRL's {name} cannot be set here: {SET_ELSEWHERE[name]}.")
        if name in ONLY_VALUES:
            raise CourseError(f"TRL's {name}={value!r} cannot work here: {ONLY_VALUES[name][1]}.")
        close = difflib.get_close_matches(name, ALLOWED, n=1, cutoff=0.8)
        guess = f" Did you mean '{close[0]}'?" if close else ""
        raise CourseError(
            f"TRL's {name} cannot be set here, where the course samples and updates.{guess} Leave "
            "it out, or use CreditGRPOTrainer in a script of your own. These can be set: "
            f"{', '.join(ALLOWED)}."
        )
