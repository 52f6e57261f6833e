"""RL through TRL's `GRPOTrainer`. Every use of TRL's private names is in this file."""

import math
import os
import random
import shutil
import sysconfig
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from datasets import Dataset
from torch import Tensor
from transformers import PrinterCallback, TrainerCallback
from trl import GRPOConfig, GRPOTrainer
from trl.kernels import chunked_logprob

from course.errors import CourseError
from course.losses import LossSettings
from course.plumbing import processes
from course.plumbing.optimizers import ADAM_BETAS
from course.policies import LanguagePolicy
from course.policies.decoders import positions_of
from course.policies.hardware import memory_advice, return_freed_memory
from course.policies.sampler import Samples
from course.tasks import SingleTurnTask
from course.training.learner import Batch, Learner, Metrics, StepCallback
from course.training.settings import Settings
from course.training.trl_options import require_workable

TRL_LOSS_TYPES = {"sequence": "grpo", "token": "dapo", "constant": "dr_grpo"}
MOST_PACING_ROWS = 100_000  # A longer run goes through them again.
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
        "loss_type": TRL_LOSS_TYPES[loss.average],
        "epsilon": loss.clip_low,
        "epsilon_high": loss.clip_high,
        "delta": loss.dual_clip,
        "importance_sampling_level": "token",  # "sequence" would erase per-token credit.
        "beta": loss.beta,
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


def _quiet_config(policy: LanguagePolicy, chosen: dict[str, Any]) -> GRPOConfig:
    quiet = {
        "output_dir": tempfile.gettempdir(),  # TRL wants one, but saves nothing here.
        "use_cpu": policy.model.device.type == "cpu",
        "save_strategy": "no",
        "logging_steps": 1,
        "report_to": "none",
        "disable_tqdm": True,
        "dataloader_pin_memory": False,
    }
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
    **overrides: Any,
) -> GRPOTrainer:
    """TRL's own `GRPOTrainer`, unchanged, on one of our tasks. `overrides` go to `GRPOConfig`."""
    posed = problems or task.problems(settings.steps * settings.prompts, settings.seed)
    prompts = [policy.tokenizer.decode(policy.encode_prompt(task, task.prompt(p))) for p in posed]
    luck = random.Random(settings.seed)

    def task_reward(completion_ids: list[list[int]], problem: list[int], **_: Any) -> list[float]:
        pairs = zip(problem, completion_ids, strict=True)
        return [task.grade_with_luck(posed[i], policy.decode(ids), luck).reward for i, ids in pairs]

    chosen = trl_settings(settings, loss or LossSettings(), policy.token_limit(task)) | overrides
    trainer = GRPOTrainer(
        model=policy.model,
        reward_funcs=task_reward,
        args=_quiet_config(policy, chosen),
        train_dataset=Dataset.from_dict({"prompt": prompts, "problem": range(len(posed))}),
        processing_class=policy.tokenizer,
        rollout_func=rollout_func,
    )
    trainer.remove_callback(PrinterCallback)
    return trainer


class CreditTrainer(GRPOTrainer):
    """TRL's loss, accumulation, updates and logs, with a method's episodes and per-token credit.

    The method collects the episodes itself, since it may refill a batch or play several turns.
    Under `accelerate launch`, the processes share the sampling and the loss of one batch.
    """

    def __init__(
        self, learner: Learner, on_step: StepCallback | None = None, **overrides: Any
    ) -> None:
        policy, settings = learner.policy, learner.settings
        if not isinstance(policy, LanguagePolicy):
            raise CourseError("TRL trains only language models. Use teaching_loop for this policy.")
        sharded = [
            k for k in ("fsdp", "deepspeed") if os.getenv(f"ACCELERATE_USE_{k.upper()}") == "true"
        ]
        require_workable(dict.fromkeys(sharded, True))
        _avoid_triton_without_a_compiler()
        require_workable(overrides, [field.name for field in fields(GRPOConfig)])
        self.learner, self.policy, self.on_step = learner, policy, on_step
        steps_left = settings.steps - learner.step
        limit = policy.token_limit(learner.task)  # type: ignore[arg-type]
        chosen = trl_settings(settings, learner.method.loss, limit) | {
            "max_steps": steps_left * settings.updates_per_batch,
            "loss_type": "dapo",  # A plain weighted sum: see `_generate_and_score_completions`.
            # With a penalty TRL would add a second adapter. The learner supplies the reference.
            "beta": 0.0,
            "vllm_importance_sampling_correction": False,
            "ddp_find_unused_parameters": False,
        }
        if overrides.get("use_vllm"):
            chosen["vllm_max_model_length"] = _longest_exchange(learner.task, policy, limit)
        # The learner sets the learning rate at each step, so TRL's schedule must leave it be.
        no_schedule = torch.optim.lr_scheduler.ConstantLR(learner.optimizer, factor=1.0)
        steps_in_an_epoch = min(steps_left, max(1, MOST_PACING_ROWS // settings.prompts))
        pacing_rows = steps_in_an_epoch * settings.prompts * processes.launched()
        super().__init__(
            model=policy.model,
            reward_funcs=_never_called,
            args=_quiet_config(policy, chosen | overrides),
            train_dataset=Dataset.from_dict({"prompt": [""] * pacing_rows}),  # They only pace TRL.
            processing_class=policy.tokenizer,
            optimizers=(learner.optimizer, no_schedule),
            callbacks=[_GradientGuard(learner)],
        )
        self.beta = learner.method.loss.beta
        self.remove_callback(PrinterCallback)

    def _generate_and_score_completions(self, inputs: Any) -> dict[str, Tensor]:
        self.policy.engine = self._generate_with_vllm if self.use_vllm else None
        self.policy.eval()  # Activation checkpointing would switch the sampler's cache off.
        try:
            with processes.together(self.policy.device):
                self.batch: Batch = self.learner.begin_step()
        finally:
            self.policy.engine = None
            self.model.train()
        # TRL shuffles the rows next. A seed for each step makes a resumed run round identically.
        torch.manual_seed(hash((self.learner.settings.seed, self.learner.step)))
        episodes, weights = self.batch.episodes, self.batch.weights
        # TRL sums loss * tool_mask and divides by num_items_in_batch. Passing the weights as that
        # mask gives any average, whatever the number of rows. The scale keeps TRL's logs sane.
        scale = episodes.mask.sum() / weights.sum() if weights.any() else torch.tensor(1.0)
        scale = scale.clamp(min=1.0)
        needs_ratio = self.use_vllm or not self.learner.ratio_is_only_rounding
        rows = {
            "prompt_ids": episodes.prompt_ids,
            "prompt_mask": episodes.prompt_mask,
            "completion_ids": episodes.tokens,
            "completion_mask": episodes.mask,
            "tool_mask": weights * scale,
            "advantages": self.batch.advantages,
            "old_per_token_logps": episodes.logprobs if needs_ratio else None,
            "ref_per_token_logps": self.batch.reference_logprobs,
        }
        # TRL drops the rows that do not fill a micro-batch, so add weightless copies.
        pieces = self.args.steps_per_generation * processes.launched()
        padded = torch.arange(math.ceil(len(episodes) / pieces) * pieces)
        batch = {k: v[padded % len(episodes)] for k, v in rows.items() if v is not None}
        batch["tool_mask"][len(episodes) :] = 0.0
        batch = {k: v[processes.rank() :: processes.launched()] for k, v in batch.items()}
        batch |= {name: batch[name].long() for name in ("prompt_mask", "completion_mask")}
        batch["num_items_in_batch"] = scale
        return {name: value.to(self.accelerator.device) for name, value in batch.items()}

    def compute_loss(self, model: Any, inputs: dict[str, Tensor], *args: Any, **kwargs: Any) -> Any:
        # TRL trims each micro-batch to its longest reply, but leaves the advantages as they are.
        excess = inputs["advantages"].shape[1] - inputs["completion_ids"].shape[1]
        trimmed = inputs | {"advantages": F.pad(inputs["advantages"], (0, -excess))}
        # An agent's micro-batch can have any number of rows, so cut it into passes that fit.
        size, total = self.policy.rows_in_a_pass(self.batch.episodes), 0.0
        for first in range(0, len(trimmed["advantages"]), size):
            if size < len(self.batch.episodes):
                return_freed_memory()
            part = {k: v[first : first + size] if v.ndim else v for k, v in trimmed.items()}
            with self.policy.model.get_decoder().register_forward_pre_hook(
                _skip_padding, with_kwargs=True
            ):
                loss = super().compute_loss(model, part, *args, **kwargs)
            if first + size < len(trimmed["advantages"]):  # The caller takes the last one backward.
                self.accelerator.backward(loss)
                total += loss.item()
        return loss + total

    def _generate_with_vllm(self, prompts: list[list[int]]) -> Samples:
        """Whole turns only. Rollouts from the middle of a reply stay with the course's sampler."""
        from accelerate.utils import gather_object

        # TRL expects as many prompts from each process, so some may be asked twice.
        each = math.ceil(len(prompts) / processes.launched())
        mine = [prompts[(processes.rank() * each + i) % len(prompts)] for i in range(each)]
        replies, logprobs, _ = self._generate_single_turn(mine, None, {}, 1)
        drawn = gather_object(list(zip(replies, logprobs, strict=True)))[: len(prompts)]
        scored = self.policy.as_samples(prompts, [reply for reply, _ in drawn])
        # Its kernels round differently. With its own probabilities, the ratio corrects for that.
        claimed = [math.nan if p is None else p for _, row in drawn for p in row]
        theirs = scored.logprobs.masked_scatter(scored.mask, torch.tensor(claimed))
        return replace(scored, logprobs=theirs.where(theirs.isfinite(), scored.logprobs))

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        ends_batch = "loss" in logs and self.state.global_step % self.num_iterations == 0
        if not ends_batch:
            super().log(logs, start_time)
            return
        clipped = self._metrics["train"]["clip_ratio/region_mean"]
        with processes.together(self.policy.device):
            metrics = self.learner.end_step(
                self.batch, logs["loss"], logs["grad_norm"], sum(clipped) / len(clipped)
            )
        logs |= {name: value for name, value in metrics.items() if name not in ("step", "entropy")}
        super().log(logs, start_time)
        if self.on_step and self.on_step(metrics):
            self.control.should_training_stop = True


def _longest_exchange(task: Any, policy: LanguagePolicy, limit: int) -> int:
    """Without a limit vLLM keeps room for the model's whole context, which a small GPU lacks."""
    prompts = [task.start(p, random.Random(0)).prompt for p in task.problems(1024, seed=0)]
    longest = max(len(policy.encode_prompt(task, prompt)) for prompt in prompts)
    wanted = max(2 * longest, LEAST_ROOM_FOR_A_PROMPT) + limit
    return min(wanted, getattr(policy.model.config, "max_position_embeddings", wanted))


def _avoid_triton_without_a_compiler() -> None:
    """On CUDA, TRL prefers kernels that need a C compiler. Its plain ones give the same loss."""
    has_header = Path(sysconfig.get_path("include"), "Python.h").exists()
    if not (has_header and any(map(shutil.which, ("gcc", "clang")))):
        chunked_logprob._TRITON_AVAILABLE = False


def _skip_padding(body: Any, args: tuple, kwargs: dict[str, Any]) -> tuple[tuple, dict[str, Any]]:
    """TRL counts left padding among the positions. Only rotary attention does not mind."""
    if hasattr(body, "rotary_emb"):
        return args, kwargs
    return args, kwargs | {"position_ids": positions_of(kwargs["attention_mask"])}


class _GradientGuard(TrainerCallback):
    def __init__(self, learner: Learner) -> None:
        self.learner = learner

    def on_pre_optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        gradients = [p.grad for p in self.learner.parameters if p.grad is not None]
        self.learner.require_finite_gradient(float(torch.nn.utils.get_total_norm(gradients)))


def _never_called(**_: Any) -> list[float]:
    raise AssertionError("The task grades the episodes, but TRL insists on a reward function.")


def _trainer_for(learner: Learner, on_step: StepCallback | None, overrides: dict) -> CreditTrainer:
    try:
        return CreditTrainer(learner, on_step, **overrides)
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
    if learner.step < learner.settings.steps:
        try:
            with memory_advice(learner.policy.device):
                _trainer_for(learner, on_step, overrides).train()
        finally:
            learner.policy.eval()
    return learner.history


def qwen3_chat_template() -> str:
    """TRL's copy, for tests and benchmarks on machines that cannot download a Qwen."""
    return (files("trl") / "chat_templates" / "qwen3.jinja").read_text("utf-8")
