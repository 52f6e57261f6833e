"""Put a method's credit into the batches that TRL samples for a user's script."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F

from course.credit.episode_level.dapo import DAPO
from course.credit.method import Method
from course.credit.traits import traits_of
from course.episodes import Episodes, PerToken
from course.errors import CourseError
from course.functional.groups import group_sum
from course.functional.losses import aggregation_weights
from course.plumbing import processes
from course.policies.steps import StepRule, require_steps
from course.training.checkpoint import load_method, save_method
from course.training.learner import credit_and_weights, updated, warm_up_critic
from course.training.transcripts import Transcript, transcripts_of
from course.training.trl.feed import Feed, Inputs, Row
from course.training.trl.reporting import GROUPS_IN_A_SAMPLE, Meter, credit_metrics, forecast
from course.training.trl.script_checks import leave_lengths_to_trl, require_fit
from course.training.trl.script_context import (
    PromptDataset,
    ScriptContext,
    ScriptPolicy,
    ToolDataset,
)
from course.training.trl.script_episodes import by_completion, episodes_of, turns_of

METHOD_FILE = "credit_method.safetensors"


class ScriptFeed(Feed):
    def __init__(self, method: Method, reference_column: str, steps: StepRule) -> None:
        require_steps(steps)
        self.steps = steps
        self.method = method
        self.traits = traits_of(method)
        self.reference_column = reference_column
        self.is_warm = False
        self.latest: tuple[Episodes, PerToken] | None = None

    def attach(self, trainer: Any) -> None:
        super().attach(trainer)
        self.meter = Meter(trainer)
        trainer.add_callback(self.meter)
        has_turns = bool(trainer.tools or trainer.environment_factories or trainer.rollout_func)
        kind = ToolDataset if has_turns else PromptDataset
        self.task = kind(trainer.train_dataset, self.reference_column)
        try:
            require_fit(self.method, trainer)
            if isinstance(self.method, DAPO):
                leave_lengths_to_trl(self.method, trainer.args)
            self.policy = ScriptPolicy(
                trainer.model, trainer.processing_class, trainer.max_completion_length
            )
            self.policy.steps = self.steps
            self.policy.temperature = trainer.temperature
            self.policy.end_ids = list(trainer.eos_token_ids)
            self.method.prepare(self._context("preparation", 0))
        except CourseError as error:
            where = "with tools or a rollout_func" if has_turns else "in this script"
            name = type(self.method).__name__
            raise CourseError(f"{name} cannot run {where}. {error}") from error

    def _context(self, stage: int | str, step: int) -> ScriptContext:
        args = self.trainer.args
        return ScriptContext(
            self.task,
            self.policy,
            prompts=args.generation_batch_size // args.num_generations,
            group_size=args.num_generations,
            rng=random.Random(f"{args.seed}/{stage}"),
            step=step,
            trainer=self.trainer,
        )

    def batch(self, rows: list[Row]) -> Inputs:
        done = self.trainer.batches_done
        context = self._context(done, self.traits.idle_steps + done)
        metrics = dict[str, float]()
        if not self.is_warm:
            with self._reading(metrics):
                warm_up_critic(
                    self.method,
                    lambda step: replace(self._context(f"warm-up {step}", step), cost=context.cost),
                )
            self.is_warm = True

        batch, attempts = self.trainer.stock_batch(rows)
        credit = torch.zeros(0, 0)
        if turns := turns_of(attempts, context.group_size):
            scored = not self.traits.never_reads_the_model
            with self._reading(metrics):
                episodes = episodes_of(attempts, turns, context.group_size, self.policy, scored)
                if self.latest is None:
                    self._forecast(episodes)
                credit = self._credit(episodes, context)
                metrics |= updated(self.method, episodes, context)
            metrics |= credit_metrics(episodes, credit)
            self.latest = episodes, credit
        advantages = by_completion(credit, turns, attempts)
        lengths = torch.tensor([max(1, sum(attempt.is_own)) for attempt in attempts])
        spent = {
            name: getattr(context.cost, name) for name in ("generated_tokens", "scored_tokens")
        }
        # The tiny models' fast path goes round the embedding, where tokens are counted.
        metrics["model_tokens"] = max(metrics.get("model_tokens", 0), context.cost.tokens)
        self.trainer.log_credit(metrics | spent, (advantages.sum(dim=1) / lengths).tolist())

        mine = advantages.split(len(rows))[self.trainer.accelerator.process_index]
        mine = F.pad(mine, (0, batch["completion_ids"].shape[1] - mine.shape[1]))
        return batch | {"advantages": mine.to(batch["advantages"])}

    def _forecast(self, episodes: Episodes) -> None:
        words = forecast(self.method, episodes, self.trainer.batches_left)
        if words and self.trainer.is_world_process_zero():
            print(words, file=sys.stderr)

    @contextmanager
    def _reading(self, metrics: dict[str, float]) -> Iterator[None]:
        """A method reads the model without dropout and, if it must, without mixed precision."""
        precision = self.trainer.full_precision if self.traits.needs_float32 else nullcontext
        self.policy.eval()
        measuring = self.meter.measuring(self.policy.model, metrics)
        with processes.together(self.policy.device), precision(), measuring:
            yield
        self.policy.train()

    def _credit(self, episodes: Episodes, context: ScriptContext) -> PerToken:
        """TRL takes the average, so a method's own masks and weights join the credit."""
        credit, weights = credit_and_weights(self.method, episodes, context)
        plain = aggregation_weights(
            episodes.mask, self.method.loss.average, episodes.max_tokens, episodes.episode_ids
        )
        return torch.where(episodes.mask, credit * (weights / plain), 0.0)

    def transcripts(self) -> list[Transcript]:
        if self.latest is None:
            return []
        return transcripts_of(self.task, self.policy, *self.latest)

    def sample(self) -> list[Transcript]:
        if self.latest is None:
            return []
        episodes, credit = self.latest
        sizes = group_sum(credit.abs().sum(dim=1), episodes.group_ids)
        groups = [*dict.fromkeys(episodes.group_ids[sizes.argsort(descending=True)].tolist())]
        chosen = torch.isin(episodes.group_ids, torch.tensor(groups[:GROUPS_IN_A_SAMPLE]))
        numbers = episodes.episode_ids[chosen].unique().tolist()
        return transcripts_of(self.task, self.policy, episodes, credit, numbers)

    def save(self, checkpoint: Path) -> None:
        save_method(self.method, checkpoint / METHOD_FILE)

    def load(self, checkpoint: Path) -> None:
        # Without the file, as after the stock trainer or `save_only_model`, a critic starts afresh.
        if (checkpoint / METHOD_FILE).exists():
            load_method(self.method, checkpoint / METHOD_FILE)
            self.is_warm = True
