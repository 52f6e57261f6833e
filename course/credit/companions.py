"""What some methods keep beside the policy: a model of their own, or a judge."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from course.credit.context import Context
from course.credit.extra_work import ExtraWork, RunSize
from course.credit.method import Method
from course.credit.timeline import Along, Timeline
from course.episodes import Episodes
from course.errors import CourseError
from course.plumbing.optimizers import load_moments, make_adam, moments_of, under
from course.plumbing.processes import agree_on_gradients
from course.policies import LanguagePolicy, Policy
from course.policies.alternatives import twin_of
from course.policies.decoders import SMALL_MODEL_WIDTH
from course.rewards.judges import Judge, make_judge


class Companion:
    """A model with an optimiser of its own. A checkpoint holds both."""

    def __init__(self, model: Any, rate: float) -> None:
        self.model = model
        self.weights: dict[str, nn.Parameter] = {
            name: weight for name, weight in model.named_parameters() if weight.requires_grad
        }
        self.optimizer = make_adam(self.weights.values(), rate)

    def learn(self, loss: Tensor) -> float:
        return self.learn_from_parts([loss])

    def learn_from_parts(self, parts: Iterable[Tensor]) -> float:
        """One update on the sum of some losses. From a generator, one is in memory at a time."""
        self.optimizer.zero_grad()
        total = 0.0
        for part in parts:
            part.backward()
            total += part.item()
        agree_on_gradients(self.weights.values())
        if not nn.utils.clip_grad_norm_(self.weights.values(), 1.0).isfinite():
            raise CourseError("The gradient of the method's own model is not finite.")
        self.optimizer.step()
        return total

    def state_dict(self, prefix: str = "companion/") -> dict[str, Tensor]:
        state = {name: weight.detach() for name, weight in self.weights.items()}
        return {
            prefix + k: v for k, v in (state | moments_of(self.optimizer, self.weights)).items()
        }

    def load_state_dict(self, state: dict[str, Tensor], prefix: str = "companion/") -> None:
        own = under(prefix, state)
        self.model.load_state_dict({name: own[name] for name in self.weights}, strict=False)
        load_moments(self.optimizer, self.weights, own)


def rate_for(policy: Policy) -> float:
    """Adam's rate for a second copy of this policy."""
    if not isinstance(policy, LanguagePolicy):
        return 0.1
    return 1e-3 if policy.model.config.hidden_size <= SMALL_MODEL_WIDTH else 1e-4


class WithCompanion(Method):
    """Set `companion` in `prepare`, and it is saved and restored."""

    companion: Companion

    def state_dict(self) -> dict[str, Tensor]:
        return self.companion.state_dict()

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.companion.load_state_dict(state)


class WithSecondPolicy(WithCompanion):
    """Its companion is a copy of the policy, whose log-ratios are the credit."""

    needs_float32 = True  # For many steps, they are smaller than the rounding of bfloat16.

    def extra_work(self, size: RunSize) -> ExtraWork:
        return ExtraWork(adapters=1, second_policy_rows=size.rows)

    def prepare(self, context: Context) -> None:
        self.companion = Companion(twin_of(context.policy), rate_for(context.policy))


class Judged(Method):
    """A method that asks a judge about every step.

    judge        "simulated", "verifier", a chat model's name or folder, or a `Judge`
    judge_error  how often the simulated judge is wrong
    """

    needs = "a judge"
    only_reports = True

    def __init__(
        self, judge: str | Judge = "simulated", judge_error: float = 0.1, **options: Any
    ) -> None:
        super().__init__(**options)
        self.judge, self.unreadable = make_judge(judge, judge_error), 0

    def prepare(self, context: Context) -> None:
        super().prepare(context)
        self.judge.require_fit(context.task, context.policy)

    @torch.no_grad()
    def chances(self, steps: Timeline, context: Context) -> Along:
        """The judge's chance that each step is fine."""
        verdicts = context.verdicts(self.judge, steps.episodes)
        self.unreadable += verdicts.unreadable
        return steps.gather(verdicts.chances)

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        count, self.unreadable = self.unreadable, 0
        return super().update(episodes, context) | {"unreadable_verdicts": count}
