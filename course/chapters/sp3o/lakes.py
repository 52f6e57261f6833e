"""One small critic on slippery lakes of growing size."""

import random
from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from course.credit import SP3O, Context
from course.episodes import Episodes, PerToken
from course.experiments.fitting import BATCH, DENSE, Fitting
from course.experiments.recorded import RecordedRun
from course.policies import Critic, TablePolicy
from course.tasks import TabularTask

SIZES = (4, 8, 12, 16)
FROZEN_SHARE = 0.92  # With Gymnasium's 0.8, the larger lakes are almost never crossed.
TIE = 1e-9  # Many actions are equally good. Rounding, which differs by processor, must not choose.


def random_lake(size: int, seed: int) -> TabularTask:
    """A slippery lake of its own for each seed, with ten moves allowed for each row."""
    from gymnasium.envs.toy_text.frozen_lake import FrozenLakeEnv, generate_random_map

    lake = FrozenLakeEnv(desc=generate_random_map(size, FROZEN_SHARE, seed))
    return TabularTask.from_env(lake, 10 * size, [size * size - 1], ("left", "down", "right", "up"))


def best_actions(task: TabularTask) -> Tensor:
    """For each square, the first of its best actions at a discount of 0.99."""
    moves = task.transitions.double()
    immediate, values = (moves * task.rewards).sum(dim=2), moves.new_zeros(len(moves))
    for _ in range(300):
        action_values = immediate + 0.99 * moves @ values
        values = action_values.amax(dim=1) * ~task.terminal
    is_best = action_values >= action_values.amax(dim=1, keepdim=True) - TIE
    return is_best.long().argmax(dim=1)


def careful_policy(task: TabularTask) -> TablePolicy:
    """The best action, and now and then another. Chance alone never wins."""
    return TablePolicy(task, 5.0 * nn.functional.one_hot(best_actions(task), 4))


class LakeCritic(Critic):
    """Two hidden layers of 32, which see the row, the column and the time, each from -1 to 1."""

    learning_rate = 0.01

    def __init__(self, size: int, horizon: int, seed: int) -> None:
        super().__init__()
        self.size, self.horizon = size, horizon
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            layers = nn.Linear(3, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 1)
        self.network = nn.Sequential(*layers)

    def at(self, states: Tensor, times: Tensor) -> Tensor:
        place = torch.stack([states // self.size, states % self.size], dim=-1) / (self.size - 1)
        inputs = torch.cat([place, times.expand_as(states)[..., None] / self.horizon], dim=-1)
        return self.network(2 * inputs - 1)[..., 0]

    def forward(self, episodes: Episodes) -> PerToken:
        assert episodes.states is not None
        return self.at(episodes.states, torch.arange(self.horizon)) * episodes.mask


@dataclass(frozen=True)
class LakeFit:
    label: str
    size: int
    batches: int = 150
    options: dict[str, Any] = field(default_factory=lambda: dict(DENSE))  # For `SP3O`.
    seeds = range(20)

    def config(self, seed: int) -> dict[str, Any]:
        return asdict(self) | {
            "settings": {"seed": seed, "learning_rate": LakeCritic.learning_rate}
        }

    def start(self, seed: int) -> Fitting:
        task = random_lake(self.size, seed)
        context = Context(task, careful_policy(task), group_size=1, rng=random.Random(seed))
        # A walk's length hints at its outcome, so a mean within each walk would bias the values.
        method = SP3O(pool_critic_loss=True, **self.options)
        method.use_critic(LakeCritic(self.size, task.horizon, seed))
        return Fitting(method, context, context.sample(self.batches * BATCH), self.batches)

    def record(self, seed: int) -> RecordedRun:
        return self.start(seed).record(self.label, self.config(seed))
