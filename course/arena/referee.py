"""Stand between the arena and an estimator, and check everything that passes."""

from contextlib import nullcontext
from dataclasses import astuple, replace
from typing import Any

import torch
from torch import Tensor

from course.arena.sealing import RuleViolation, SealedContext, unseal
from course.credit import Context
from course.credit.method import Method, checked_per_token
from course.credit.traits import traits_of
from course.episodes import Episodes, PerToken
from course.errors import CourseError, DoesNotApply
from course.experiments.runs import Timer


class Refereed(Method):
    """`method`, behind a sealed context unless it is `trusted`. Each call runs inside `timer()`."""

    def __init__(
        self,
        method: Method,
        trusted: bool = False,
        timer: Timer = nullcontext,
    ) -> None:
        self.method, self.trusted, self.timer, self.loss = method, trusted, timer, method.loss
        self._contexts: tuple[Context, Context] | None = None
        self.idle_steps = traits_of(method).idle_steps
        self.collected = 0  # Episodes sampled to train on, those thrown away included.

    @property
    def learns(self) -> bool:
        return (
            type(self.method).update is not Method.update
            and not traits_of(self.method).only_reports
        )

    def prepare(self, context: Context) -> None:
        self._weights = list(context.policy.parameters())
        try:
            self._call("prepare", context)
        except RuleViolation:
            raise
        except CourseError as error:
            raise DoesNotApply(str(error)) from error

    def collect(self, context: Context) -> Episodes:
        before = context.cost.episodes
        shown = self._call("collect", context)
        if not isinstance(shown, Episodes) or not len(shown):
            raise RuleViolation(
                "`collect` must return Episodes from `context.sample`, with at least a row."
            )
        self.collected += max(context.cost.episodes - before, shown.count)
        # The arena goes on with a copy, so nothing that the estimator does can reach the grades.
        self._shown, self._untouched = shown, _copy(shown)
        return self._untouched if self.trusted else unseal(self._untouched)

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return self._per_token("credit", episodes, context)

    def loss_weights(self, episodes: Episodes, context: Context) -> PerToken:
        return self._per_token("loss_weights", episodes, context)

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        if self.learns:
            self._on_batch("update", context)
        return {}

    def _per_token(self, name: str, episodes: Episodes, context: Context) -> PerToken:
        return checked_per_token(f"The result of `{name}`", self._on_batch(name, context), episodes)

    def _on_batch(self, name: str, context: Context) -> Any:
        result = self._call(name, context, self._shown)
        for part, original in vars(self._untouched).items():
            if not _same(getattr(self._shown, part), original):
                raise RuleViolation(
                    f"`{name}` changed `episodes.{part}`. Work on a copy, from `.clone()`."
                )
        return result

    def _call(self, name: str, context: Context, *episodes: Episodes) -> Any:
        if self._contexts is None or self._contexts[0] is not context:
            self._contexts = context, context if self.trusted else SealedContext.of(context)
        weights, bill = self._flat_weights(), astuple(context.cost)
        with self.timer():
            result = getattr(self.method, name)(*episodes, self._contexts[1])
        if not torch.equal(weights, self._flat_weights()):
            raise RuleViolation(f"`{name}` changed the policy's weights. Only the trainer may.")
        if any(now < before for now, before in zip(astuple(context.cost), bill, strict=True)):
            raise RuleViolation(f"`{name}` lowered `context.cost`. Leave the bill to the context.")
        return result

    def _flat_weights(self) -> Tensor:
        return torch.cat([weight.detach().flatten() for weight in self._weights])


def _copy(episodes: Episodes) -> Episodes:
    copies: dict[str, Any] = {
        name: part.clone() for name, part in vars(episodes).items() if isinstance(part, Tensor)
    }
    parts = {name: part.clone() for name, part in episodes.reward_parts.items()}
    return replace(episodes, **copies, reward_parts=parts)


def _same(value: Any, original: Any) -> bool:
    if isinstance(original, dict):
        return value.keys() == original.keys() and all(_same(value[k], original[k]) for k in value)
    return torch.equal(value, original) if isinstance(original, Tensor) else value is original
