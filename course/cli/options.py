"""From parsed arguments to options, and to the description of a run."""

from argparse import Namespace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from course.training.config import RunConfig


def given(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def other_task(arguments: Namespace) -> dict[str, Any]:
    return {"task": arguments.task, "task_options": dict(arguments.task_option)}


def run_config(arguments: Namespace) -> "RunConfig":
    from course.training.config import make_config

    names = ("task", "model", "trainer", "steps", "seed", "prompts", "group_size", "learning_rate")
    return make_config(
        arguments.method or "grpo",
        method_options=dict(arguments.method_option),
        task_options=dict(arguments.task_option),
        model_options=given(arguments, "device", "precision", "thinking", "briefed", "lora_layers"),
        trl_options=dict(arguments.trl_option),
        **given(arguments, *names, "updates_per_batch", "micro_batches", "tether", "weight_decay"),
        **given(arguments, "max_tokens", "eval_problems"),
    )
