"""The text world as a Gymnasium environment. Observations and actions are both text."""

import random
import string
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym

from course.errors import CourseError, require_flag, require_number, require_whole
from course.tasks.world.layout import MIN_ROOMS, ROOMS, Layout, draw_layout
from course.tasks.world.rules import FAILED, INVALID, Stage, State, describe, moves, tidy

LONGEST_HORIZON = 50
MAX_NOISE = 3
SOUNDS = ("rain", "wind", "birds", "bells", "traffic", "music", "steps", "thunder")


@dataclass(frozen=True)
class Knobs:
    rooms: int = 4
    horizon: int = 20  # Turns allowed.
    slip: float = 0.0  # The chance that a valid command has no effect.
    hidden: bool = False  # Where the key is, until the agent opens its container.
    noise: int = 0  # Random words added to each observation.
    restorable: bool = True

    def __post_init__(self) -> None:
        require_whole("rooms", self.rooms, MIN_ROOMS, len(ROOMS))
        require_whole("horizon", self.horizon, 1, LONGEST_HORIZON)
        require_number("slip", self.slip, 0, 1)
        require_flag("hidden", self.hidden)
        require_whole("noise", self.noise, 0, MAX_NOISE)
        require_flag("restorable", self.restorable)

    def require_restorable(self) -> None:
        if not self.restorable:
            raise CourseError(
                "This world cannot be restored to an earlier state, so nothing can branch from "
                "the middle of an episode. Set restorable=true, or use a method that needs only "
                "whole episodes, such as gigpo."
            )


class Snapshot(NamedTuple):
    state: State
    turn: int  # The number of turns already taken.
    observation: str


class WorldEnv(gym.Env[str, str]):
    """The reward is 1 for the delivery, and 0 otherwise.

    `reset` takes the option "layout", or else draws one from the option "split". With a layout,
    the option "snapshot" goes back to a moment that `snapshot` recorded.
    """

    # Any text at all may be sent. The spaces only say what `sample` draws and what comes back.
    action_space = gym.spaces.Text(40, min_length=0, charset=string.ascii_lowercase + " ")
    observation_space = gym.spaces.Text(400, charset=string.ascii_lowercase + " \n:,()")
    layout: Layout
    snapshot: Snapshot

    def __init__(self, knobs: Knobs | None = None) -> None:
        self.knobs, self.running = knobs or Knobs(), False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        super().reset(seed=seed)
        options = options or {}
        self.layout = options.get("layout") or draw_layout(
            self.knobs.rooms, random.Random(self.np_random.random()), options.get("split", "train")
        )
        if options.get("snapshot"):
            self.knobs.require_restorable()
            state, turn, _ = options["snapshot"]
            if state.stage == Stage.DONE or turn >= self.knobs.horizon:
                raise CourseError("That snapshot is of a finished episode. Use an earlier one.")
            self.snapshot = options["snapshot"]
        else:
            self._arrive(State(self.layout.start), turn=0)
        self.running = True
        return self.snapshot.observation, {}

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        if not self.running:
            raise CourseError("No episode is in progress. Call reset() to begin one.")
        if not isinstance(action, str):
            raise CourseError(f"A command is text, such as 'go east', but this is {action!r}.")
        state, turn, _ = self.snapshot
        following = moves(self.layout, state).get(tidy(action))
        valid = following is not None
        if following is None:
            following = state._replace(feedback=INVALID)
        elif self.knobs.slip and self.np_random.random() < self.knobs.slip:
            following = state._replace(feedback=FAILED)
        self._arrive(following, turn + 1)
        done = following.stage == Stage.DONE
        out_of_time = not done and turn + 1 == self.knobs.horizon
        self.running = not (done or out_of_time)
        return self.snapshot.observation, float(done), done, out_of_time, {"valid": valid}

    def _arrive(self, state: State, turn: int) -> None:
        observation = describe(self.layout, state, self.knobs.hidden)
        if self.knobs.noise:
            heard = self.np_random.integers(len(SOUNDS), size=self.knobs.noise)
            observation += f"\nsounds: {', '.join(SOUNDS[i] for i in heard)}"
        self.snapshot = Snapshot(state, turn, observation)
