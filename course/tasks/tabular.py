"""Tasks small enough to write out as tables, read from a Gymnasium environment."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from course.errors import CourseError, require_flag, require_whole
from course.plumbing.limits import MAX_TOKENS


@dataclass(frozen=True, eq=False)
class TabularTask:
    """A finite decision process that stops at a terminal state or after `horizon` actions."""

    transitions: Float[Tensor, "states actions states"]
    rewards: Float[Tensor, "states actions states"]
    start: Float[Tensor, " states"]
    terminal: Bool[Tensor, " states"]
    goal: Bool[Tensor, " states"]  # An episode succeeds if it ends in one of these.
    horizon: int
    action_names: tuple[str, ...]

    def __repr__(self) -> str:
        sizes = f"{self.state_count} states, {self.action_count} actions"
        return f"TabularTask({sizes}, horizon {self.horizon})"

    @property
    def state_count(self) -> int:
        return self.transitions.shape[0]

    @property
    def action_count(self) -> int:
        return self.transitions.shape[1]

    def problems(self, count: int, seed: int, split: str = "train") -> list[int]:
        """Draw starting states. A table has nothing to hold out, so the splits are alike."""
        generator = torch.Generator().manual_seed(seed)
        return torch.multinomial(self.start, count, replacement=True, generator=generator).tolist()

    @classmethod
    def from_env(
        cls, env: gym.Env, horizon: int, goals: Sequence[int], action_names: Sequence[str]
    ) -> "TabularTask":
        """Read the table `P` that Gymnasium's toy-text environments publish."""
        require_whole("horizon", horizon, 1, MAX_TOKENS)
        raw: Any = env.unwrapped
        if not hasattr(raw, "P"):
            raise CourseError(f"{raw} has no transition table P. Use a toy-text environment.")
        states, actions = len(raw.P), len(action_names)
        transitions = torch.zeros(states, actions, states, dtype=torch.float64)
        paid = torch.zeros_like(transitions)
        terminal = torch.zeros(states, dtype=torch.bool)
        for state, choices in raw.P.items():
            for action, outcomes in choices.items():
                for chance, following, reward, ends in outcomes:
                    transitions[state, action, following] += chance
                    paid[state, action, following] += chance * reward
                    terminal[following] |= bool(ends)
        rewards = torch.where(transitions > 0, paid / transitions, 0.0)
        goal = torch.isin(torch.arange(states), torch.tensor(list(goals)))
        start = torch.as_tensor(raw.initial_state_distrib, dtype=torch.float64)
        return cls(transitions, rewards, start, terminal, goal, horizon, tuple(action_names))


@dataclass(frozen=True, eq=False, repr=False)
class FoggyTask(TabularTask):
    """A table in which some states look alike. `looks_like` maps each to the one that is seen."""

    looks_like: Int[Tensor, " states"]


def frozen_lake(size: int = 4, slippery: bool = True, horizon: int = 30) -> TabularTask:
    """Gymnasium's FrozenLake: its own maps at sizes 4 and 8, and a fixed random one otherwise."""
    from gymnasium.envs.toy_text.frozen_lake import MAPS, generate_random_map

    require_whole("size", size, 2, 16)
    require_flag("slippery", slippery)
    layout = MAPS.get(f"{size}x{size}") or generate_random_map(size, seed=0)
    env = gym.make("FrozenLake-v1", desc=layout, is_slippery=slippery)
    return TabularTask.from_env(env, horizon, [size * size - 1], ("left", "down", "right", "up"))
