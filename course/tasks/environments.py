"""Any Gymnasium environment whose observations and actions are text, as a task."""

import random
from abc import abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from course.errors import CourseError
from course.tasks.generated import drawn
from course.tasks.text import Dialogue, Outcome, RestorableTask, Split

Exchange = tuple[str, str]  # An observation, and the completion to it.


class CannotReplay(CourseError):
    """The environment is not determined by its seed and the actions."""


class WithHistory(str):
    """A prompt that shows earlier turns, and can still tell them from the latest observation."""

    earlier: list[Exchange]
    latest: str

    @classmethod
    def of(cls, earlier: Sequence[Exchange], latest: str) -> "WithHistory":
        prompt = cls("".join(f"{seen}\n> {said}\n" for seen, said in earlier) + latest)
        prompt.earlier, prompt.latest = list(earlier), latest
        return prompt


class Replay(NamedTuple):
    """Enough to bring a seeded environment back to the start of a turn."""

    luck: int  # The seed of whatever it drew after `reset`.
    past: tuple[Exchange, ...]
    seen: str


class GymTask(RestorableTask[int]):
    """Define `make_env`. A problem is a seed for `reset`, and one seed in five is held out.

    An episode succeeds if its last `info["is_success"]` is true or, without that entry, if it
    terminates with a positive reward. An episode is restored by replaying its actions, so the
    environment must draw any luck from its own `np_random`.
    """

    horizon = 20  # The most turns.
    history: int | None = None  # How many earlier turns the model sees. By default, all.
    reply_tokens: int | None = 16

    @abstractmethod
    def make_env(self) -> Any:
        """A new environment. Each episode has its own."""

    def problems(self, count: int, seed: int, split: Split = "train") -> list[int]:
        return drawn(lambda rng: (start := rng.getrandbits(31), start), count, seed, split)

    def start(self, problem: int, rng: random.Random) -> Dialogue:
        return _Episode(self, problem, rng.getrandbits(63))

    def resume(self, problem: int, snapshot: Hashable, rng: random.Random) -> Dialogue:
        assert isinstance(snapshot, Replay)
        episode = _Episode(self, problem, snapshot.luck)
        for _, said in snapshot.past:
            if (prompt := episode.reply(said).next_prompt) is None:
                break
            episode.prompt = prompt
        if (tuple(episode.past), episode.seen) != snapshot[1:]:
            raise CannotReplay(
                f"{type(self).__name__} cannot be restored: the same seed and actions gave other "
                "observations. Make the environment draw its luck from `self.np_random`, or use "
                "a method that takes no rollouts, such as gigpo."
            )
        episode.env.unwrapped.np_random = np.random.default_rng(rng.getrandbits(63))
        return episode

    def latest_observation(self, prompt: str) -> str:
        return prompt.latest if isinstance(prompt, WithHistory) else prompt

    def earlier_turns(self, prompt: str) -> list[Exchange]:
        return prompt.earlier if isinstance(prompt, WithHistory) else []

    def shortened(self, prompt: str) -> str | None:
        earlier = self.earlier_turns(prompt)
        return WithHistory.of(earlier[1:], self.latest_observation(prompt)) if earlier else None


class _Episode:
    def __init__(self, task: GymTask, seed: int, luck: int) -> None:
        self.task = task
        self.env = task.make_env()
        self.past = list[Exchange]()
        self.luck = luck
        self.seen, _ = self._checked("reset", self.env.reset(seed=seed), "observation, info")
        # A group shares its start. Any later luck is each episode's own.
        self.env.unwrapped.np_random = np.random.default_rng(luck)
        self.prompt: str = self.seen

    @property
    def snapshot(self) -> Replay:
        return Replay(self.luck * bool(self.past), tuple(self.past), self.seen)

    def reply(self, text: str) -> Outcome:
        self.past.append((self.seen, str(text)))
        self.seen, reward, terminated, truncated, info = self._checked(
            "step", self.env.step(text.strip()), "observation, reward, terminated, truncated, info"
        )
        if terminated or truncated or len(self.past) >= self.task.horizon:
            self.env.close()
            return Outcome(
                reward, bool(info.get("is_success", terminated and reward and reward > 0))
            )
        first = 0 if self.task.history is None else max(0, len(self.past) - self.task.history)
        return Outcome(reward, False, WithHistory.of(self.past[first:], self.seen))

    def _checked(self, function: str, result: Any, wanted: str) -> tuple[Any, ...]:
        is_whole = isinstance(result, tuple) and len(result) == len(wanted.split())
        if not (is_whole and isinstance(result[0], str) and isinstance(result[-1], dict)):
            raise CourseError(
                f"{type(self.env.unwrapped).__name__}.{function} returned {result!r:.200}. It must "
                f"return ({wanted}), where the observation is text and info is a dict."
            )
        return result
