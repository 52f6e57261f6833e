"""The arena's tasks, each with a weak, a middling and a strong policy."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path
from typing import Any

import torch
from jaxtyping import Float
from safetensors.torch import load_file, save
from scipy.optimize import brentq
from torch import Tensor

from course.credit.oracle import Oracle
from course.plumbing.files import DATA, write_atomically
from course.policies import FoggyPolicy, LanguagePolicy, Policy, TablePolicy, load_language_policy
from course.tasks import FoggyTask, TabularTask, Task
from course.tasks.search import FACTS
from course.training import Learner, Metrics, Settings, evaluate, teaching_loop
from course.training.presets import PRESET_MODEL_OPTIONS, STABLE
from course.truth import (
    exact_return,
    gradient_of,
    value_tables,
)
from course.truth.solvers import true_gradient

STRENGTHS = ("weak", "middling", "strong")
ARENA_DATA = DATA / "arena"
NO_LIMIT = 10**9


def in_fog(chain: TabularTask) -> FoggyTask:
    """A fork chain whose walker sees how far it has come, but not whether it is lost."""
    tables = {field.name: getattr(chain, field.name) for field in fields(chain)}
    return FoggyTask(**tables, looks_like=torch.arange(chain.state_count) // 2 * 2)


@dataclass(frozen=True)
class BenchmarkTask(ABC):
    """One task of the suite, with the terms on which every estimator meets it."""

    about: str
    make: Callable[[], Any]
    prompts: int
    group_size: int
    episodes: int  # One budget for learning.
    tokens: int  # The other: tokens generated plus tokens scored.
    first_rate: float  # From which the search for a learning rate begins.

    def settings(self, rate: float, seed: int) -> Settings:
        """Without clipping, Adam ignores the credit's scale."""
        return Settings(
            NO_LIMIT, self.prompts, self.group_size, rate, 0, max_grad_norm=NO_LIMIT, seed=seed
        )

    @property
    @cache  # noqa: B019 (the suite's tasks live as long as the process)
    def task(self) -> Any:
        return self.make()

    @property
    def graded_task(self) -> Task:
        """The task as it is posed while credit is graded."""
        return self.task

    @abstractmethod
    def policy(self, strength: str) -> Policy:
        """A fresh copy."""

    @abstractmethod
    def true_gradient(self, strength: str) -> Float[Tensor, " parameters"]:
        """Of the expected reward on `graded_task`."""

    @abstractmethod
    def success(self, policy: Any) -> float: ...


class TableBenchmark(BenchmarkTask):
    SHARES = {"weak": 0.05, "middling": 0.5, "strong": 0.85}  # Of the best success possible.

    def policy(self, strength: str) -> TablePolicy:
        return self._leaning(self._lean_for(strength))

    def true_gradient(self, strength: str) -> Tensor:
        policy = self.policy(strength)
        return gradient_of(exact_return(self.task, policy), policy)

    @torch.no_grad()
    def success(self, policy: TablePolicy) -> float:
        return float(exact_return(self.task, policy))

    def _leaning(self, lean: float) -> TablePolicy:
        kind = FoggyPolicy if isinstance(self.task, FoggyTask) else TablePolicy
        return kind(self.task, lean * self._best_actions())

    @cache  # noqa: B019
    def _best_actions(self) -> Tensor:
        """Those that are best for a walker who goes on at random. Where none is better, all are."""
        values = value_tables(self.task, TablePolicy(self.task))[1][0].detach()
        return (values >= values.amax(dim=1, keepdim=True) - 1e-12).float()

    @cache  # noqa: B019
    def _lean_for(self, strength: str) -> float:
        wanted = self.SHARES[strength] * self.success(self._leaning(20))
        return round(brentq(lambda lean: self.success(self._leaning(lean)) - wanted, -20, 20), 2)


class SearchBenchmark(TableBenchmark):
    """Its policies differ in where they look. All know how to answer from what they have read."""

    def _leaning(self, lean: float) -> TablePolicy:
        is_useful = torch.arange(self.task.action_count) < FACTS
        is_searching = self.task.asked_now != torch.arange(self.task.state_count)
        return FoggyPolicy(self.task, self.task.logits + lean * is_searching[:, None] * is_useful)

    def _lean_for(self, strength: str) -> float:  # type: ignore[override]
        return {"weak": 0.0, "middling": 1.0, "strong": 3.0}[strength]


@dataclass(frozen=True)
class TextBenchmark(BenchmarkTask):
    """The weak policy is a tiny model as it ships. The others add part or all of an adapter."""

    model: str
    pool: int  # Credit is graded on so many problems, so that their gradient can be exact.
    eval_problems: int
    middling: float  # The share of the adapter that the middling policy has.

    STRONG_SUCCESS = 0.85

    def settings(self, rate: float, seed: int) -> Settings:
        recipe: dict[str, Any] = STABLE | {"learning_rate": rate}
        return Settings(NO_LIMIT, self.prompts, self.group_size, seed=seed, **recipe)

    @property
    def graded_task(self) -> Task:
        task, pool = self.task, self._pool()

        class Pooled(type(task)):  # type: ignore[misc]
            def problems(self, count: int, seed: int, split: str = "train") -> list[Any]:
                return random.Random(seed).choices(pool, k=count)

        Pooled.__name__ = type(task).__name__
        return Pooled(**{field.name: getattr(task, field.name) for field in fields(task)})

    def policy(self, strength: str) -> LanguagePolicy:
        options: dict[str, Any] = PRESET_MODEL_OPTIONS[self.model]
        policy = load_language_policy(self.model, **options)
        if share := {"weak": 0.0, "middling": self.middling, "strong": 1.0}[strength]:
            trained = load_file(ARENA_DATA / f"{self.model}.safetensors")
            with torch.no_grad():
                for name, weight in policy.trainable().items():
                    weight.copy_(trained[name].float() * (share if "lora_B" in name else 1))
        return policy

    @cache  # noqa: B019
    def true_gradient(self, strength: str) -> Tensor:
        return true_gradient(self.task, self.policy(strength), self._pool())

    def success(self, policy: LanguagePolicy) -> float:
        return evaluate(self.task, policy, self.eval_problems)["success"]

    def train_adapter(self, folder: Path = ARENA_DATA) -> Path:
        """Make the strong policy: train the oracle gently, so that its truth stays accurate."""
        policy = self.policy("weak")
        measured = replace(self, eval_problems=256)

        def is_strong(metrics: Metrics) -> bool:
            return metrics["step"] % 10 == 0 and measured.success(policy) >= self.STRONG_SUCCESS

        settings = replace(self.settings(0.005, seed=0), steps=400, prompts=4, group_size=4)
        teaching_loop(Learner(self.task, policy, Oracle(), settings), is_strong)
        path = folder / f"{self.model}.safetensors"
        write_atomically(path, save({k: v.detach().half() for k, v in policy.trainable().items()}))
        return path

    def _pool(self) -> list[Any]:
        return self.task.problems(self.pool, seed=0)
