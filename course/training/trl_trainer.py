"""Run one of the course's own tasks through TRL, with the course's settings."""

import os
import random
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from importlib.resources import files
from typing import Any

import torch
from datasets import Dataset
from transformers import PrinterCallback
from trl import GRPOConfig, GRPOTrainer

from course.credit.method import Method
from course.errors import CourseError
from course.losses import LossSettings
from course.plumbing import processes
from course.plumbing.hub import keep_private
from course.plumbing.optimizers import ADAM_BETAS
from course.policies import LanguagePolicy
from course.policies.hardware import memory_advice
from course.tasks import SingleTurnTask
from course.training.learner import Learner, Metrics, StepCallback
from course.training.settings import Settings
from course.training.trl.learner_feed import LearnerFeed
from course.training.trl.options import require_allowed, trl_loss
from course.training.trl.trainer import CreditGRPOTrainer

MAX_PACING_ROWS = 100_000  # A longer run goes through them again.
LEAST_ROOM_FOR_A_PROMPT = 2048  # Under vLLM. A dialogue's later prompts outgrow its first.


def trl_settings(settings: Settings, loss: LossSettings, max_tokens: int) -> dict[str, Any]:
    """The course's settings under TRL's names. None that matters is left to TRL's default."""
    if loss.beta and loss.kl_estimator != "k3":
        raise CourseError(
            f"TRL's KL penalty is always k3, not {loss.kl_estimator}. Use k3, or --trainer loop."
        )
    return {
        # TRL counts episodes, not prompts, and updates, not batches.
        "num_generations": settings.group_size,
        "per_device_train_batch_size": settings.batch_size // settings.micro_batches,
        "gradient_accumulation_steps": settings.micro_batches,
        "num_iterations": settings.updates_per_batch,
        "max_steps": settings.steps * settings.updates_per_batch,
        "max_completion_length": max_tokens,
        "temperature": 1.0,
        "top_p": 1.0,
        "top_k": 0,
        **trl_loss(loss),
        "use_bias_correction_kl": False,  # Plain k3, as in the GRPO paper.
        "learning_rate": settings.learning_rate,
        "lr_scheduler_type": "constant_with_warmup",
        "warmup_steps": settings.warmup_steps * settings.updates_per_batch,
        "adam_beta1": ADAM_BETAS[0],
        "adam_beta2": ADAM_BETAS[1],
        "weight_decay": settings.weight_decay,
        "max_grad_norm": settings.max_grad_norm,
        "disable_dropout": True,
        "bf16": False,  # On by default, and slow or missing on CPUs and older GPUs.
        "activation_checkpointing": False,
        "seed": settings.seed,
    }


def quiet_config(device: torch.device, chosen: dict[str, Any]) -> GRPOConfig:
    quiet = {
        "output_dir": tempfile.gettempdir(),  # TRL wants one, but saves nothing here.
        "use_cpu": device.type == "cpu",
        "save_strategy": "no",
        "logging_steps": 1,
        "report_to": "none",
        "disable_tqdm": True,
        "dataloader_pin_memory": False,
    }
    keep_private()
    config = GRPOConfig(**(quiet | chosen))
    if not config.bf16:  # Or accelerate's own settings would overrule the policy's precision.
        config.mixed_precision = "no"
    config._n_gpu = min(config.n_gpu, 1)  # Or one process would spread over every GPU that it sees.
    return config


def stock_trainer(
    task: SingleTurnTask,
    policy: LanguagePolicy,
    settings: Settings,
    loss: LossSettings | None = None,
    *,
    problems: Sequence[Any] | None = None,
    rollout_func: Callable[..., Any] | None = None,
    method: Method | None = None,
    other_rewards: Sequence[Callable[..., Any]] = (),
    **overrides: Any,
) -> GRPOTrainer:
    """TRL's own `GRPOTrainer`, unchanged, on one of our tasks. `overrides` go to `GRPOConfig`.

    With a `method`, it is `CreditGRPOTrainer`, as a user's script would make it.
    """
    posed = problems or task.problems(settings.steps * settings.prompts, settings.seed)
    prompts = [policy.tokenizer.decode(policy.encode_prompt(task, task.prompt(p))) for p in posed]
    luck = random.Random(settings.seed)

    def task_reward(completion_ids: list[list[int]], problem: list[int], **_: Any) -> list[float]:
        pairs = zip(problem, completion_ids, strict=True)
        return [task.grade_with_luck(posed[i], policy.decode(ids), luck).reward for i, ids in pairs]

    chosen = trl_settings(settings, loss or LossSettings(), policy.token_limit(task)) | overrides
    trainer = (partial(CreditGRPOTrainer, method=method) if method else GRPOTrainer)(
        model=policy.model,
        reward_funcs=[task_reward, *other_rewards],
        args=quiet_config(policy.device, chosen),
        train_dataset=Dataset.from_dict({"prompt": prompts, "problem": range(len(posed))}),
        processing_class=policy.tokenizer,
        rollout_func=rollout_func,
    )
    trainer.remove_callback(PrinterCallback)
    return trainer


def trainer_of(
    learner: Learner, on_step: StepCallback | None = None, **overrides: Any
) -> CreditGRPOTrainer:
    """TRL's loss, accumulation, updates and logs, on the batches that the learner collects."""
    require_allowed(overrides)
    return _trainer(learner, on_step, overrides)


def _trainer(learner: Learner, on_step: StepCallback | None, overrides: dict) -> CreditGRPOTrainer:
    policy = learner.policy
    settings = learner.settings
    if not isinstance(policy, LanguagePolicy):
        raise CourseError("TRL trains only language models. Use teaching_loop for this policy.")
    sharded = [
        k for k in ("fsdp", "deepspeed") if os.getenv(f"ACCELERATE_USE_{k.upper()}") == "true"
    ]
    require_allowed(dict.fromkeys(sharded, True))
    steps_left = settings.steps - learner.step
    limit = policy.token_limit(learner.task)  # type: ignore[arg-type]
    chosen = trl_settings(settings, learner.method.loss, limit) | {
        "max_steps": steps_left * settings.updates_per_batch,
        # Either is a plain weighted sum: see `LearnerFeed.batch`.
        "loss_type": "cispo" if learner.method.loss.clipping == "cispo" else "dapo",
        "importance_sampling_level": "token",  # See `LearnerFeed.loss`.
        "top_entropy_quantile": 1.0,  # The learner has chosen among the whole batch.
        # With a penalty TRL would add a second adapter. The learner supplies the reference.
        "beta": 0.0,
        "vllm_importance_sampling_correction": False,
        "ddp_find_unused_parameters": False,
    }
    if overrides.get("use_vllm"):
        chosen["vllm_max_model_length"] = _longest_exchange(learner.task, policy, limit)
    # The learner sets the learning rate at each step, so TRL's schedule must leave it be.
    no_schedule = torch.optim.lr_scheduler.ConstantLR(learner.optimizer, factor=1.0)
    steps_in_an_epoch = min(steps_left, max(1, MAX_PACING_ROWS // settings.prompts))
    pacing_rows = steps_in_an_epoch * settings.prompts * processes.launched()
    trainer = CreditGRPOTrainer(
        model=policy.model,
        reward_funcs=_never_called,
        args=quiet_config(policy.device, chosen | overrides),
        train_dataset=Dataset.from_dict({"prompt": [""] * pacing_rows}),  # They only pace TRL.
        processing_class=policy.tokenizer,
        optimizers=(learner.optimizer, no_schedule),
        method=LearnerFeed(learner, policy, on_step),
    )
    trainer.remove_callback(PrinterCallback)
    return trainer


def _longest_exchange(task: Any, policy: LanguagePolicy, limit: int) -> int:
    """Without a limit vLLM keeps room for the model's whole context, which a small GPU lacks."""
    prompts = [task.start(p, random.Random(0)).prompt for p in task.problems(1024, seed=0)]
    longest = max(len(policy.encode_prompt(task, prompt)) for prompt in prompts)
    wanted = max(2 * longest, LEAST_ROOM_FOR_A_PROMPT) + limit
    return min(wanted, getattr(policy.model.config, "max_position_embeddings", wanted))


def _never_called(**_: Any) -> list[float]:
    raise AssertionError("The task grades the episodes, but TRL insists on a reward function.")


def _trainer_or_refusal(
    learner: Learner, on_step: StepCallback | None, overrides: dict
) -> CreditGRPOTrainer:
    try:
        return _trainer(learner, on_step, overrides)
    except (ImportError, RuntimeError, TypeError, ValueError) as error:
        if not overrides or isinstance(error, CourseError):
            raise
        lacks_vllm = isinstance(error, ImportError) and overrides.get("use_vllm")
        advice = ' Install vLLM with the course: pip install ".[vllm]"' if lacks_vllm else ""
        raise CourseError(f"TRL refused the settings {overrides}: {error}{advice}") from error


def train_with_trl(
    learner: Learner, on_step: StepCallback | None = None, **overrides: Any
) -> list[Metrics]:
    """Finish the learner's run through TRL. `overrides` go to `GRPOConfig`."""
    require_allowed(overrides)
    return finish_run(learner, on_step, overrides)


def finish_run(learner: Learner, on_step: StepCallback | None, overrides: dict) -> list[Metrics]:
    """Without the check, since a stored run keeps whatever settings it began with."""
    if learner.step < learner.settings.steps:
        try:
            with memory_advice(learner.policy.device):
                _trainer_or_refusal(learner, on_step, overrides).train()
        finally:
            learner.policy.eval()
    return learner.history


def qwen3_chat_template() -> str:
    """TRL's copy, for tests and benchmarks on machines that cannot download a Qwen."""
    return (files("trl") / "chat_templates" / "qwen3.jinja").read_text("utf-8")
