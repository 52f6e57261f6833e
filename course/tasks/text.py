"""What a task in text offers to a language model, over one turn or several."""

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Generic, Literal, Protocol, TypeVar

import numpy as np

from course.errors import CourseError

Split = Literal["train", "held_out"]
Problem = TypeVar("Problem")


class CutOff(str):
    """The text of a completion that reached the token limit.

    A task may tell it apart by this type.
    """


@dataclass(frozen=True)
class Outcome:
    """The task's answer to one completion."""

    reward: float
    success: bool
    next_prompt: str | None = None  # None ends the episode.
    parts: Mapping[str, float] = field(default_factory=dict)  # Scores to plot separately.


def checked_outcome(outcome: object, source: str) -> Outcome:
    """`source` names the function that returned it."""
    if not isinstance(outcome, Outcome):
        raise CourseError(f"{source} returned {outcome!r:.80}. Return Outcome(reward, success).")
    if not (isinstance(outcome.reward, Real | np.bool_) and math.isfinite(outcome.reward)):
        raise CourseError(f"A reward must be a number, but {source} gave {outcome.reward!r:.80}.")
    return outcome


@dataclass(frozen=True)
class Reference:
    """A worked solution. Its three parts, written one after another, lead up to the answer."""

    reasoning: str
    cue: str  # What a completion writes when it stops reasoning and is about to answer.
    answer: str


class Dialogue(Protocol):
    """One episode in progress. It may keep its state in an attribute `snapshot`."""

    prompt: str

    def reply(self, text: str) -> Outcome: ...


class TextTask(ABC, Generic[Problem]):
    """A source of problems and a judge of completions. It deals in text, never in tokens."""

    # A chat model reads these before each prompt. The tiny model needs neither.
    instructions: str = ""
    examples: Sequence[tuple[str, str]] = ()
    reply_tokens: int | None = None  # The default limit, if a reference solution is no guide.
    longest_completion: str | None = None  # Or a text for which that limit must have room.

    @abstractmethod
    def problems(self, count: int, seed: int, split: Split = "train") -> list[Problem]:
        """Draw problems. No problem belongs to both splits."""

    @abstractmethod
    def start(self, problem: Problem, rng: random.Random) -> Dialogue:
        """Begin an episode. Any luck in the task comes from `rng`."""

    def solution(self, problem: Problem) -> str:
        """A completion that earns the full reward. In a dialogue, the last of them."""
        raise CourseError(
            f"{type(self).__name__} has no `solution`. A warm-up needs one, as do some methods. "
            "So does the limit on a completion's length, unless the task sets `reply_tokens`."
        )

    def demonstrations(self, count: int, rng: random.Random) -> list[tuple[str, str]]:
        """Training prompts, each with a completion for a warm-up to imitate."""
        raise CourseError(
            f"{type(self).__name__} has nothing to imitate. Give it `demonstrations`."
        )

    def latest_observation(self, prompt: str) -> str:
        """The prompt without any history that it shows."""
        return prompt

    def earlier_turns(self, prompt: str) -> list[tuple[str, str]]:
        """Each observation and completion in that history. A chat model sees them as messages."""
        return []

    def shortened(self, prompt: str) -> str | None:
        """The prompt without its oldest turn, or None if it shows no earlier turn."""
        return None


class RestorableTask(TextTask[Problem]):
    """A task of several turns, whose dialogues can be taken up again from a `snapshot`."""

    @abstractmethod
    def resume(self, problem: Problem, snapshot: Hashable, rng: random.Random) -> Dialogue:
        """A new dialogue that starts where the snapshot was taken."""

    def require_restorable(self) -> None:
        """Refuse, with the reason, if the task has been set up so that `resume` cannot work."""


class SingleTurnTask(TextTask[Problem]):
    """A task with one prompt, one completion and one grade."""

    @abstractmethod
    def prompt(self, problem: Problem) -> str: ...

    @abstractmethod
    def grade(self, problem: Problem, completion: str) -> Outcome: ...

    def grade_with_luck(self, problem: Problem, completion: str, rng: random.Random) -> Outcome:
        """What a sampled completion is paid. Override this if the reward is partly chance."""
        return checked_outcome(self.grade(problem, completion), f"{type(self).__name__}.grade")

    def references(self, problem: Problem) -> list[Reference]:
        """Known solutions, for methods that may look at them. By default the last line answers."""
        reasoning, line_break, answer = self.solution(problem).strip().rpartition("\n")
        return [Reference(reasoning + line_break, "", answer)] if answer else []

    def demonstrations(self, count: int, rng: random.Random) -> list[tuple[str, str]]:
        return [
            (self.prompt(p), self.solution(p)) for p in self.problems(count, rng.getrandbits(63))
        ]

    def start(self, problem: Problem, rng: random.Random) -> Dialogue:
        return _Question(self, problem, self.prompt(problem), rng)


@dataclass
class _Question(Generic[Problem]):
    task: SingleTurnTask[Problem]
    problem: Problem
    prompt: str
    rng: random.Random

    def reply(self, text: str) -> Outcome:
        return self.task.grade_with_luck(self.problem, text, self.rng)
