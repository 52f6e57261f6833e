"""Show an estimator only what a real method could see.

This stops accidents. It is no sandbox: code that sets out to reach the truth can.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import torch
from torch import Tensor

from course.credit import Context
from course.episodes import Episodes
from course.errors import CourseError
from course.policies import Prefixes
from course.rewards.judges import Judge, Verdicts
from course.tasks import FoggyTask
from course.truth import Truth

# A task's dynamics, and the ways of playing it without paying.
SECRETS = frozenset(
    (
        "transitions",
        "rewards",
        "terminal",
        "goal",
        "slip",
        "looks_like",
        "start",
        "resume",
        "grade",
        "grade_with_luck",
        "is_right",
        "chances",
    )
)


class RuleViolation(CourseError):
    """An estimator broke a rule of the arena."""


@dataclass(frozen=True)
class Sealed:
    """Something that can be compared and handed back, but is not for reading."""

    _content: Any = field(repr=False)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise RuleViolation(
            f"It read `{name}` of the world's hidden state. Use `episodes.observations`."
        )


class SealedTask:
    """Passes for the task, with `isinstance` too, but keeps its secrets."""

    def __init__(self, task: Any) -> None:
        self._task = task

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._task)

    def __repr__(self) -> str:
        return f"<{self.__class__.__name__}, sealed by the arena>"

    def __getattr__(self, name: str) -> Any:
        if name in SECRETS:
            raise RuleViolation(
                f"It read the task's `{name}`, which no real method could have for free. "
                "Use `context.sample` and `context.rollouts`."
            )
        return getattr(object.__getattribute__(self, "_task"), name)


def seal(episodes: Episodes, task: Any) -> Episodes:
    if isinstance(task, FoggyTask):
        assert episodes.states is not None
        paths = tuple(Sealed(tuple(path)) for path in episodes.states.tolist())
        return replace(episodes, states=task.looks_like[episodes.states], snapshots=paths)
    if episodes.snapshots is not None and episodes.problems is not None:
        problems, snapshots = map(Sealed, episodes.problems), map(Sealed, episodes.snapshots)
        return replace(episodes, problems=tuple(problems), snapshots=tuple(snapshots))
    return episodes


def unseal(episodes: Episodes) -> Episodes:
    if episodes.snapshots is None or episodes.problems is None:
        return episodes
    contents = tuple(snapshot._content for snapshot in episodes.snapshots)
    if episodes.states is not None:
        return replace(episodes, states=torch.tensor(contents), snapshots=None)
    problems = tuple(problem._content for problem in episodes.problems)
    return replace(episodes, problems=problems, snapshots=contents)


class SealedContext(Context):
    @classmethod
    def of(cls, context: Context) -> "SealedContext":
        return cls(**_parts(context, SealedTask(context.task)))

    def sample(self, prompts: int | None = None) -> Episodes:
        opened = self._opened()
        self.sampled.append(seal(opened.sample(prompts), opened.task))
        return self.sampled[-1]

    def rollouts(
        self, episodes: Episodes, prefixes: Prefixes, count: int, max_new_tokens: int | None = None
    ) -> Tensor:
        return self._opened().rollouts(unseal(episodes), prefixes, count, max_new_tokens)

    def branch(self, episodes: Episodes, position: int) -> Episodes:
        opened = self._opened()
        return seal(opened.branch(unseal(episodes), position), opened.task)

    def rewritten(self, episodes: Episodes, completions: Sequence[Sequence[int]]) -> Episodes:
        return self._opened().rewritten(episodes, completions)

    def without(self, episodes: Episodes, present: Tensor, respond: bool = False) -> Tensor:
        return self._opened().without(episodes, present, respond)

    def verdicts(self, judge: Judge, episodes: Episodes) -> Verdicts:
        return self._opened().verdicts(judge, unseal(episodes))

    def privileged(self, episodes: Episodes) -> Episodes:
        return self._opened().privileged(unseal(episodes))

    def expert(self, make: Callable[[Any], Any]) -> Any:
        task = self._opened().task
        made = make(task)
        return seal(made, task) if isinstance(made, Episodes) else made

    def grade(self, rows: Sequence[dict[str, Any]], completions: Sequence[str]) -> list[float]:
        return self._opened().grade(rows, completions)

    def truth(self, episodes: Episodes) -> Truth:
        raise RuleViolation("It asked for the true advantage, which only the oracle may see.")

    def _opened(self) -> Context:
        return Context(**_parts(self, vars(self.task)["_task"]))


def _parts(context: Context, task: Any) -> dict[str, Any]:
    shared = {part.name: getattr(context, part.name) for part in fields(Context)}
    return shared | {"task": task, "sampled": []}
