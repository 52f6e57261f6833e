"""Hand TRL the batches of a learner, whose method may refill a batch or play several turns.

Under `accelerate launch`, the processes share the sampling and the loss of one batch.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from transformers import TrainerCallback

from course.functional.losses import gspo_token_ratio
from course.plumbing import processes
from course.policies import LanguagePolicy
from course.policies.batches import positions_of
from course.policies.hardware import return_freed_memory
from course.policies.sampler import Samples
from course.policies.tiny import SMALL_MODEL_WIDTH
from course.training.learner import Learner, StepCallback, TrainingBatch
from course.training.trl.feed import Feed, Inputs, Row


class LearnerFeed(Feed, TrainerCallback):
    current: TrainingBatch

    def __init__(
        self, learner: Learner, policy: LanguagePolicy, on_step: StepCallback | None
    ) -> None:
        self.learner = learner
        self.policy = policy
        self.on_step = on_step

    def attach(self, trainer: Any) -> None:
        super().attach(trainer)
        trainer.beta = self.learner.method.loss.beta
        trainer.callback_handler.callbacks.insert(0, self)  # So that loggers see our metrics too.

    @property
    def _may_condense(self) -> bool:
        """A tiny model's batch costs too little for that to pay."""
        is_large = self.policy.model.config.hidden_size > SMALL_MODEL_WIDTH
        is_fresh = self.learner.settings.updates_per_batch == 1 and not self.trainer.use_vllm
        return is_large and is_fresh and not self.learner.method.loss.beta

    def batch(self, rows: list[Row]) -> Inputs:
        self.policy.engine = self._generate_with_vllm if self.trainer.use_vllm else None
        self.policy.eval()  # Activation checkpointing would switch the sampler's cache off.
        try:
            with processes.together(self.policy.device):
                self.current = self.learner.begin_step()
        finally:
            self.policy.engine = None
            self.policy.model.train()
        # TRL shuffles the rows next. A seed for each step makes a resumed run round identically.
        torch.default_generator.manual_seed(hash((self.learner.settings.seed, self.learner.step)))
        fed = self.current.condensed() if self._may_condense else self.current
        episodes = fed.episodes
        weights = fed.weights
        # TRL sums loss * tool_mask and divides by num_items_in_batch. Passing the weights as that
        # mask gives any average, whatever the number of rows. The scale keeps TRL's logs sane.
        scale = episodes.mask.sum() / weights.sum() if weights.any() else torch.tensor(1.0)
        scale = scale.clamp(min=1.0)
        needs_ratio = self.trainer.use_vllm or not self.learner.ratio_is_only_rounding
        columns = {
            "prompt_ids": episodes.prompt_ids,
            "prompt_mask": episodes.prompt_mask,
            "completion_ids": episodes.tokens,
            "completion_mask": episodes.mask,
            "tool_mask": weights * scale,
            "advantages": fed.advantages,
            "old_per_token_logps": episodes.logprobs if needs_ratio else None,
            "ref_per_token_logps": fed.reference_logprobs,
        }
        # TRL drops the rows that do not fill a micro-batch, so add weightless copies.
        pieces = self.trainer.args.steps_per_generation * processes.launched()
        padded = torch.arange(math.ceil(len(episodes) / pieces) * pieces)
        batch = {k: v[padded % len(episodes)] for k, v in columns.items() if v is not None}
        batch["tool_mask"][len(episodes) :] = 0.0
        batch = {k: v[processes.rank() :: processes.launched()] for k, v in batch.items()}
        batch |= {name: batch[name].long() for name in ("prompt_mask", "completion_mask")}
        batch["num_items_in_batch"] = scale
        return {name: value.to(self.trainer.accelerator.device) for name, value in batch.items()}

    def loss(self, compute: Callable[[Inputs], Tensor], inputs: Inputs) -> Tensor:
        """An agent's micro-batch can have any number of rows, so cut it into passes that fit."""
        size = self.policy.rows_in_a_pass(self.current.episodes)
        total = 0.0
        for first in range(0, len(inputs["advantages"]), size):
            if size < len(self.current.episodes):
                return_freed_memory()
            part = {k: v[first : first + size] if v.ndim else v for k, v in inputs.items()}
            if self.learner.method.loss.per_sequence and "old_per_token_logps" in part:
                part["old_per_token_logps"] = self._for_one_ratio(part)
            with self.policy.model.get_decoder().register_forward_pre_hook(
                _skip_padding, with_kwargs=True
            ):
                loss = compute(part)
            if first + size < len(inputs["advantages"]):  # The caller takes the last one backward.
                self.trainer.accelerator.backward(loss)
                total += loss.item()
        return loss + total

    @torch.no_grad()
    def _for_one_ratio(self, part: Inputs) -> Tensor:
        """Old log-probabilities from which TRL finds each token's ratio to be its whole row's.

        TRL's own ratio for a row would also average the credit over that row.
        """
        tokens = part["completion_ids"].cpu()
        seen = part["prompt_mask"].bool().cpu()
        logits = self.policy.next_token_logits(part["prompt_ids"].cpu(), seen, tokens)
        now = logits.log_softmax(dim=2).gather(2, part["completion_ids"][:, :, None])[:, :, 0]
        ratio = gspo_token_ratio(now, part["old_per_token_logps"], part["tool_mask"] != 0)
        return now - ratio.log()

    def _generate_with_vllm(self, prompts: list[list[int]]) -> Samples:
        """Whole turns only.

        Rollouts from the middle of a completion stay with the course's sampler.
        """
        drawn = self.trainer.complete(prompts, self.trainer.max_completion_length)
        scored = self.policy.as_samples(prompts, [completion for completion, _ in drawn])
        # Its kernels round differently. With its own probabilities, the ratio corrects for that.
        claimed = [math.nan if p is None else p for _, row in drawn for p in row]
        theirs = scored.logprobs.masked_scatter(scored.mask, torch.tensor(claimed))
        return replace(scored, logprobs=theirs.where(theirs.isfinite(), scored.logprobs))

    def on_pre_optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        gradients = [p.grad for p in self.learner.parameters if p.grad is not None]
        self.learner.require_finite_gradient(float(torch.nn.utils.get_total_norm(gradients)))

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **_: Any) -> None:
        if "loss" not in logs or state.global_step % args.num_iterations:
            return
        clipped = logs.get("clip_ratio/region_mean", 0.0)  # CISPO stops no gradient.
        with processes.together(self.policy.device):
            metrics = self.learner.end_step(self.current, logs["loss"], logs["grad_norm"], clipped)
        logs |= {name: value for name, value in metrics.items() if name not in ("step", "entropy")}
        if self.on_step and self.on_step(metrics):
            control.should_training_stop = True


def _skip_padding(body: Any, args: tuple, kwargs: dict[str, Any]) -> tuple[tuple, dict[str, Any]]:
    """TRL counts left padding among the positions. Only rotary attention does not mind."""
    if hasattr(body, "rotary_emb"):
        return args, kwargs
    return args, kwargs | {"position_ids": positions_of(kwargs["attention_mask"])}
