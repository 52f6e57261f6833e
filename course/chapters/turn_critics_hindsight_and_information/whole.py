"""The whole methods that the student builds, and the mistakes that get a hint."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from course.chapters.assembly import Assembly, Results, credit_of
from course.credit import IGPO, Context, Method, Timeline
from course.credit.advantages import returns_to_go
from course.credit.groups import centred, over_steps
from course.credit.turn_level.igpo import information_gains
from course.episodes import Episodes, PerToken
from course.policies import FoggyPolicy, TablePolicy
from course.tasks import fact_search, frozen_lake

SWEEPS = 8


def transitions_of(episodes: Episodes) -> Tensor:
    """A row for each turn: its state, action and reward, and the next state or else -1."""
    assert episodes.states is not None
    following = F.pad(episodes.states.where(episodes.mask, -1)[:, 1:], (0, 1), value=-1)
    columns = episodes.states, episodes.tokens, episodes.rewards_by_token, following
    return torch.stack([column[episodes.mask].float() for column in columns], dim=1)


def policy_values(q: Tensor, tried: Tensor, policy: Tensor) -> Tensor:
    weights = policy * tried
    return (weights * q).sum(dim=1) / weights.sum(dim=1).clamp(min=1e-12)


def backed_up(store: Tensor, values: Tensor, actions: int, gamma: float) -> Tensor:
    states, taken, following = store[:, [0, 1, 3]].long().T
    targets = store[:, 2] + gamma * values[following] * (following >= 0)
    empty = torch.zeros(len(values), actions)
    totals = empty.index_put((states, taken), targets, accumulate=True)
    counts = empty.index_put((states, taken), torch.ones_like(targets), accumulate=True)
    return totals / counts.clamp(min=1)


class YourArCHer(Method):
    def __init__(self, memory: int = 32, gamma: float = 0.95) -> None:
        super().__init__(average="token")
        self.memory, self.gamma, self.batches = memory, gamma, list[Tensor]()

    def remember(self, episodes: Episodes) -> Tensor:
        self.batches = [*self.batches, transitions_of(episodes)][-self.memory :]
        return torch.cat(self.batches)

    def evaluate(self, store: Tensor, policy: Tensor) -> tuple[Tensor, Tensor]:
        tried = torch.zeros(policy.shape, dtype=torch.bool)
        tried[store[:, 0].long(), store[:, 1].long()] = True
        values = torch.zeros(len(policy))
        for _ in range(SWEEPS):
            q = backed_up(store, values, policy.shape[1], self.gamma)
            values = policy_values(q, tried, policy)
        return q, values

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        policy = context.policy.log_table().detach().exp()  # type: ignore[operator]
        q, values = self.evaluate(self.remember(episodes), policy)
        return q[episodes.states, episodes.tokens] - values[episodes.states]


class _Forgets(YourArCHer):
    def remember(self, episodes: Episodes) -> Tensor:
        return transitions_of(episodes)


class _NeverForgets(YourArCHer):
    def remember(self, episodes: Episodes) -> Tensor:
        self.memory = 1000
        return super().remember(episodes)


class _WithoutBaseline(YourArCHer):
    def evaluate(self, store: Tensor, policy: Tensor) -> tuple[Tensor, Tensor]:
        q, values = super().evaluate(store, policy)
        return q, 0 * values


class _IgnoresThePolicy(YourArCHer):
    def evaluate(self, store: Tensor, policy: Tensor) -> tuple[Tensor, Tensor]:
        return super().evaluate(store, torch.ones_like(policy))


def _archers_trial(method: Any) -> Results:
    task = frozen_lake(4, slippery=False, horizon=12)
    context = Context(task, TablePolicy(task, torch.tensor([0, 1.0, 1.5, 0]).expand(16, 4)), 4)
    method.memory = 2
    return {
        f"The credit of batch {n}": credit_of(method, context.sample(), context) for n in (1, 2, 3)
    }


ARCHER = Assembly(
    YourArCHer,
    _archers_trial,
    {
        "Your critic sees only the newest batch. Keep the others in `self.batches`.": _Forgets,
        "Your store never forgets. Keep only the last `self.memory` batches.": _NeverForgets,
        "That is Q. Subtract the value of the state.": _WithoutBaseline,
        "Your V weights the actions equally. Weight them by today's policy.": _IgnoresThePolicy,
    },
)


class YourIGPO(IGPO):
    pass


class _Joint(IGPO):
    def __init__(self) -> None:
        super().__init__("joint")


class _Unsummed(IGPO):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        returns = super().credit(episodes, context)
        return returns - F.pad(returns[:, 1:], (0, 1))


class _OnlyCentred(IGPO):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        turns = Timeline(episodes)
        gains = information_gains(self.answer_chances(turns, context), turns.returns, turns.mask)
        parts = (
            over_steps(centred, part, part.isfinite(), turns.group_ids)
            for part in (gains[:, :-1], gains[:, -1:])
        )
        return returns_to_go(torch.cat(list(parts), dim=1))


def _igpos_trial(method: Any) -> Results:
    task = fact_search()
    context = Context(task, FoggyPolicy(task), prompts=3, group_size=5)
    return {"The credit": credit_of(method, context.sample(), context)}


INFORMATION = Assembly(
    YourIGPO,
    _igpos_trial,
    {
        "You pooled the gains with the outcomes. Standardise the two kinds apart.": _Joint,
        "Those are the standardised rewards. Sum them from each turn to the end.": _Unsummed,
        "You subtracted the means. Also divide by the standard deviations.": _OnlyCentred,
    },
)
