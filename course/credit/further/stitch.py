"""Stitch: batch TD(0) on the graph that recent episodes draw.

Episodes that pass through the same state are joined there, so each learns from the others' rollouts
and no rollout is needed. Those are the values of CRBC (Ren et al., arXiv 2609.35082), to which
Stitch adds a memory of earlier batches. Chapter 14 shows where it fails.
"""

import hashlib
from typing import NamedTuple

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from pydantic import Field
from torch import Tensor

from course.credit.context import Context
from course.credit.method import Method
from course.credit.timeline import StepMask, Timeline, observations_of, steps_of
from course.episodes import Episodes, PerToken
from course.functional.dr_grpo import dr_grpo_advantages
from course.functional.gae import td_errors
from course.losses import LossSettings
from course.plumbing.options import NonNegative, Share, Tokens
from course.tasks import SingleTurnTask, Task

END = 0  # The state after an episode's last step.
FORGOTTEN = 0.02  # An edge of less weight is dropped.


class Edges(NamedTuple):
    """One for each step that was taken."""

    origins: Int[Tensor, " edges"]
    targets: Int[Tensor, " edges"]
    rewards: Float[Tensor, " edges"]
    weights: Float[Tensor, " edges"]


def backup(values: Tensor, edges: Edges, gamma: float) -> Float[Tensor, " states"]:
    """Each state's weighted mean of reward + gamma * next value. It is 0 where no edge leaves."""
    worth = edges.rewards + gamma * values[edges.targets]
    totals = torch.zeros_like(values).index_add(0, edges.origins, edges.weights * worth)
    weights = torch.zeros_like(values).index_add(0, edges.origins, edges.weights)
    return totals / weights.clamp(min=1e-12)


def graph_values(edges: Edges, gamma: float, sweeps: int) -> Float[Tensor, " edges"]:
    """The value of each edge's origin. States may be named by any whole numbers."""
    names, (origins, targets) = torch.stack(edges[:2]).unique(return_inverse=True)
    numbered, values = edges._replace(origins=origins, targets=targets), torch.zeros(len(names))
    for _ in range(sweeps):
        values = backup(values, numbered, gamma)
    return values[origins]


def observed_states(steps: Timeline, task: Task) -> list[tuple]:
    """What each step began by seeing, with what its episode began by seeing."""
    return [(seen[0], each) for seen in observations_of(steps, task) for each in seen]


def origins_and_targets(states: list[tuple], mask: StepMask) -> tuple[Tensor, Tensor]:
    """The numbers of the states before and after each step, laid out like `mask`."""
    origins = torch.zeros_like(mask, dtype=torch.long)
    origins[mask] = torch.tensor([*map(number_for, states)])
    return origins, F.pad(origins[:, 1:], (0, 1), value=END)


class Stitch(Method):
    """Join episodes where their states are equal, and take TD errors from the graph's values."""

    default_task = "text_world"
    loss = LossSettings(average="token")

    gamma: Share = Field(
        0.95, description="the discount, without which going round in circles would cost nothing"
    )
    memory: float = Field(
        0.9,
        ge=0,
        le=0.99,
        description="the share of its weight that an edge keeps after each batch",
    )
    episode_weight: NonNegative = Field(
        0.1,
        description="of the episode's own advantage, which still works if equal states only look "
        "so",
    )
    tail: Tokens = Field(
        2,
        description="in a task of one turn, a state is the line's number and the last so many "
        "tokens",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.remembered = Edges(*torch.zeros(2, 0, dtype=torch.long), *torch.zeros(2, 0))

    def edges(self, steps: Timeline, task: Task) -> Edges:
        """The batch's own edges, followed by those that are remembered."""
        origins, targets = origins_and_targets(self._states(steps, task), steps.mask)
        fresh = (origins, targets, steps.rewards, torch.ones(origins.shape))
        pairs = zip(fresh, self.remembered, strict=True)
        return Edges(*(torch.cat([new[steps.mask], old]) for new, old in pairs))

    def _states(self, steps: Timeline, task: Task) -> list[tuple]:
        episodes = steps.episodes
        if isinstance(task, SingleTurnTask) and episodes.observations:
            tokens, starts = episodes.tokens.tolist(), steps.gather(episodes.step_starts)
            rows = steps.gather(torch.arange(len(episodes)))
            places = torch.stack([rows, starts, torch.arange(rows.shape[1]).expand_as(rows)], dim=2)
            return [
                (episodes.observations[row], line, tokens[row][:start][-self.tail :])
                for row, start, line in places[steps.mask].tolist()
            ]
        return observed_states(steps, task)

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        steps = steps_of(episodes, context.task)
        found = graph_values(self.edges(steps, context.task), self.gamma, 2 * steps.mask.shape[1])
        values = torch.zeros(steps.mask.shape).masked_scatter(steps.mask, found)
        credit = steps.spread(td_errors(steps.rewards, values, steps.mask, self.gamma))
        rewards, group_ids = map(episodes.per_episode, (episodes.returns, episodes.group_ids))
        whole = episodes.broadcast(dr_grpo_advantages(rewards, group_ids))
        return credit + self.episode_weight * whole

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        edges = self.edges(steps_of(episodes, context.task), context.task)
        edges = edges._replace(weights=self.memory * edges.weights)
        self.remembered = Edges(*(part[edges.weights > FORGOTTEN] for part in edges))
        return {}

    def state_dict(self) -> dict[str, Tensor]:
        return self.remembered._asdict()

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.remembered = Edges(**state)


def number_for(state: tuple) -> int:
    """A digest, because hash() of a string differs between processes."""
    return int.from_bytes(hashlib.blake2b(repr(state).encode(), digest_size=7).digest())
