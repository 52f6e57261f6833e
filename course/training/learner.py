"""The state of a training run, and the parts of a step that both trainers share."""

import math
import random
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from tqdm import trange

from course.credit import Context, Cost
from course.credit.functions import as_method
from course.credit.method import Method, checked_per_token
from course.credit.traits import traits_of
from course.episodes import Episodes, PerToken, concatenate
from course.errors import CourseError
from course.functional.groups import group_std, is_zero_variance
from course.functional.losses import most_uncertain, truncated_weights
from course.plumbing.optimizers import make_adam
from course.policies import Policy
from course.policies.batches import distinct_rows
from course.tasks import Task
from course.training.evaluation import summarise
from course.training.settings import Settings

Metrics = dict[str, float]
# Called after every step. It may add to the metrics, and returns True to stop the run.
StepCallback = Callable[[Metrics], bool | None]


class Diverged(CourseError):
    """Training cannot go on, most often because the rate is too high."""


@dataclass(frozen=True, eq=False)
class TrainingBatch:
    """Episodes with everything that the loss needs to know about them."""

    episodes: Episodes
    advantages: PerToken
    weights: PerToken
    reference_logprobs: PerToken | None

    def split(self, pieces: int) -> list["TrainingBatch"]:
        reference = self.reference_logprobs
        return [
            TrainingBatch(
                self.episodes.select(rows),
                self.advantages[rows],
                self.weights[rows],
                None if reference is None else reference[rows],
            )
            for rows in torch.arange(len(self.episodes)).tensor_split(pieces)
            if len(rows)
        ]

    def condensed(self) -> "TrainingBatch":
        """Equal rows merged, and rows without credit left out.

        The gradient is the same, provided that nothing clips and there is no KL penalty.
        """
        firsts, places = distinct_rows(self.episodes)
        weights, pushes = (
            torch.zeros_like(values[firsts]).index_add(0, places, values)
            for values in (self.weights, self.weights * self.advantages)
        )
        kept = pushes.any(dim=1)
        kept[0] |= ~kept.any()  # An optimiser needs a gradient, if only of zeros.
        advantages = torch.where(weights != 0, pushes / weights, 0.0)
        return TrainingBatch(
            self.episodes.select(firsts[kept]), advantages[kept], weights[kept], None
        )


def credit_and_weights(
    method: Method, episodes: Episodes, context: Context
) -> tuple[PerToken, PerToken]:
    source = f"The result of {type(method).__name__}"
    credit = checked_per_token(f"{source}.credit", method.credit(episodes, context), episodes)
    weights = method.loss_weights(episodes, context)
    return credit, checked_per_token(f"{source}.loss_weights", weights, episodes)


def with_kl_penalty(
    advantages: PerToken, weights: PerToken, log_ratios: PerToken, beta: float
) -> PerToken:
    """Normalised advantages, less `beta` times each token's log-ratio to the starting policy.

    The second term has the gradient of a KL penalty. The first makes one beta and one learning
    rate mean the same to every method, whatever the scale of its advantages.
    """
    size = ((weights * advantages.square()).sum() / weights.sum().clamp(min=1e-12)).sqrt()
    return torch.where(size > 0, advantages / size, 0.0) - beta * log_ratios


def updated(method: Method, episodes: Episodes, context: Context) -> Metrics:
    """Let the method learn from the batch, and return its metrics."""
    metrics = method.update(episodes, context) or {}
    if not isinstance(metrics, dict):
        raise CourseError("A method's `update` must return a dict of metrics, or nothing.")
    return metrics


def warm_up_critic(method: Method, context_at: Callable[[int], Context]) -> None:
    """Take the steps in which the method gives no credit, on batches that no policy learns from."""
    steps = trange(traits_of(method).idle_steps, desc="critic warm-up", leave=False, disable=None)
    for step in steps:
        context = context_at(step)
        episodes = method.collect(context)
        method.credit(episodes, context)
        method.update(episodes, context)


class Learner:
    """A policy that a method is training on a task. Hand it to either trainer."""

    credited: tuple[Episodes, PerToken]  # The latest batch, with the method's own credit.

    def __init__(
        self,
        task: Task,
        policy: Policy,
        method: Method | Callable[..., Tensor],
        settings: Settings | None = None,
        cost: Cost | None = None,
    ) -> None:
        self.task = task
        self.policy = policy
        self.method = as_method(method)
        self.settings = settings or Settings()
        self.parameters = list(policy.trainable().values())
        self.optimizer = make_adam(
            self.parameters, self.settings.learning_rate, self.settings.weight_decay
        )
        self.cost = cost or Cost()
        self.history: list[Metrics] = []
        self.context = self._context_for("preparation", 0)
        self.method.prepare(self.context)

    @property
    def step(self) -> int:
        """The number of steps finished."""
        return len(self.history)

    def _context_for(self, stage: int | str, step: int) -> Context:
        # Each step has a seed of its own, so a resumed run samples what an unbroken one would.
        settings = self.settings
        rng = random.Random(f"{settings.seed}/{stage}")
        return Context(
            self.task,
            self.policy,
            settings.prompts,
            settings.group_size,
            rng,
            self.cost,
            step=step,
        )

    def begin_step(self) -> TrainingBatch:
        """Sample episodes and have the method assign their credit."""
        apart = traits_of(self.method).idle_steps if self.settings.warm_up_apart else 0
        if apart and not self.step:
            warm_up_critic(self.method, lambda step: self._context_for(f"warm-up {step}", step))
        self.context = context = self._context_for(self.step, apart + self.step)
        for group in self.optimizer.param_groups:
            group["lr"] = self.settings.learning_rate_at(self.step)
        episodes = self.method.collect(context)
        advantages, weights = credit_and_weights(self.method, episodes, context)
        if (share := self.method.loss.top_entropy) < 1:
            entropies = self.policy.entropies(episodes)
            advantages = advantages * most_uncertain(entropies, episodes.mask, share)
        self.credited = episodes, advantages
        reference = context.score(episodes, reference=True) if self.method.loss.beta else None
        if self.settings.tether:
            reference = self._reference_logprobs(episodes) if reference is None else reference
            log_ratios = episodes.logprobs - reference
            advantages = with_kl_penalty(advantages, weights, log_ratios, self.settings.tether)
        if cap := self.method.loss.sampler_cap:  # From here on, ratios are to the trainer's own.
            own = context.score(episodes)
            advantages = advantages * truncated_weights(own, episodes.logprobs, cap)
            episodes = replace(episodes, logprobs=own)
        return TrainingBatch(episodes, advantages, weights, reference)

    @torch.no_grad()
    def _reference_logprobs(self, episodes: Episodes) -> PerToken:
        """In as few passes as fit, which on a tiny model is quicker than `Context.score`."""
        self.cost.scored_tokens += int(episodes.mask.sum())
        return self.policy.reference_logprobs(episodes)

    @cached_property
    def _is_coarse(self) -> bool:
        return any(p.dtype == torch.bfloat16 for p in self.policy.parameters())

    @property
    def ratio_is_only_rounding(self) -> bool:
        """With one update the ratio should be 1, but in bfloat16 rounding alone might clip it."""
        return self._is_coarse and self.settings.updates_per_batch == 1

    def passes_for(self, batch: TrainingBatch) -> int:
        """The micro-batches that were asked for, or more if that is what fits in memory."""
        needed = math.ceil(len(batch.episodes) / self.policy.rows_in_a_pass(batch.episodes))
        return max(self.settings.micro_batches, needed)

    def require_finite_gradient(self, grad_norm: float) -> None:
        """Call before the optimiser steps, while the weights are still sound."""
        if not torch.tensor(grad_norm).isfinite():
            raise Diverged(
                f"The gradient is {grad_norm} at step {self.step + 1}, so no update was made. "
                "Check the loss for a division by zero, or lower the learning rate."
            )

    def end_step(
        self, batch: TrainingBatch, loss: float, grad_norm: float, clipped: float
    ) -> Metrics:
        """Let the method learn, and log the step with its last update's figures."""
        episodes = batch.episodes
        self.cost.scored_tokens += self.settings.updates_per_batch * int(episodes.mask.sum())
        own_metrics = updated(self.method, self.credited[0], self.context)
        sampled = concatenate(self.context.sampled or [episodes])
        returns = sampled.per_episode(sampled.returns)
        group_ids = sampled.per_episode(sampled.group_ids)
        metrics = {
            "step": self.step + 1,
            **summarise(sampled),
            "dead_groups": float(is_zero_variance(returns, group_ids).float().mean()),
            "reward_spread": float(group_std(returns, group_ids).mean()),
            "loss": loss,
            "grad_norm": grad_norm,
            "clipped": clipped,
            **own_metrics,
            **asdict(self.cost),
        }
        if batch.reference_logprobs is not None:
            metrics["kl"] = float(
                (episodes.logprobs - batch.reference_logprobs)[episodes.mask].mean()
            )
        self.history.append(metrics)
        return metrics
