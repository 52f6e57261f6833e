"""20 · Turn critics, hindsight and information: the exercises' answers, and the mistakes that get a
hint.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, tensor

from course.chapters.assembly import Assembly, Results, credit_of
from course.chapters.exercise import Exercise, noise
from course.credit import Context, Timeline
from course.credit.further.hindsight import IGPO, information_gains
from course.credit.further.turn_critics import uneven_gae
from course.credit.method import Method
from course.credit.timeline import over_steps
from course.episodes import Episodes, PerToken
from course.functional.gae import returns_to_go
from course.functional.groups import centred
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


def _whole(values: Tensor) -> Tensor:
    return torch.ones(1, len(values), dtype=torch.bool)


def _uneven(rewards: Tensor, values: Tensor, discounts: Tensor, lam: float) -> Tensor:
    return uneven_gae(rewards[None], values[None], discounts[None], _whole(values), lam)[0]


def _only_errors_discounted(
    rewards: Tensor, values: Tensor, discounts: Tensor, lam: float
) -> Tensor:
    errors = _uneven(rewards, values, discounts, 0.0)
    return _uneven(errors, 0 * values, torch.ones_like(discounts), lam)


def _gains(probabilities: Tensor, reward: float) -> Tensor:
    return information_gains(probabilities[None], tensor([reward]), _whole(probabilities))[0]


def _winners_choices(states: Tensor, actions: Tensor, won: Tensor) -> Tensor:
    here = (states[:, None] == states) & won[:, None]
    alike = here & (actions[:, None] == actions)
    return alike.sum(dim=1) / here.sum(dim=1).clamp(min=1)


_STORE = tensor([[0, 1, 0, 1], [0, 1, 0, 2], [1, 0, 1, -1], [2, 1, 0.5, 0], [0, 1, 0, 1]])

EXERCISES = {
    "YourArCHer": ARCHER,
    "YourIGPO": INFORMATION,
    "backed_up": Exercise(
        backed_up,
        [
            (_STORE[:3], tensor([0.1, 0.8, 0.2]), 2, 0.5),
            (_STORE, noise(4), 3, 0.9),
        ],
        {
            "A last turn has no next state, but the index −1 found you the last value.": (
                lambda store, values, actions, gamma: backed_up(
                    store.where(store >= 0, len(values) - 1), values, actions, gamma
                )
            ),
            "You left out the discount.": (
                lambda store, values, actions, gamma: backed_up(store, values, actions, 1.0)
            ),
        },
    ),
    "policy_values": Exercise(
        policy_values,
        [
            (tensor([[1.0, 0.5, 0.0]]), tensor([[True, True, False]]), tensor([[0.1, 0.4, 0.5]])),
            (noise(5, 3), noise(5, 3, seed=1) > 0.3, noise(5, 3, seed=2).softmax(dim=1)),
        ],
        {
            "Your weights do not add up to 1. Divide by those of the actions that were tried.": (
                lambda q, tried, policy: (policy * tried * q).sum(dim=1)
            ),
            "You took a plain mean. Weight each action by today's policy.": (
                lambda q, tried, policy: policy_values(q, tried, torch.ones_like(policy))
            ),
        },
    ),
    "winners_choices": Exercise(
        _winners_choices,
        [
            (tensor([[0], [0], [0], [0]]), tensor([[1], [1], [2], [2]]), tensor([1, 1, 1, 0]) > 0),
            ((noise(9, 3) * 1.5).long(), (noise(9, 3, seed=1) > 0).long(), noise(9, seed=2) > 0),
        ],
        {
            "You counted every episode, which estimates the policy. Count only the winners.": (
                lambda states, actions, won: _winners_choices(states, actions, won | True)
            ),
            "You counted winners in other states too. Compare the states.": (
                lambda states, actions, won: _winners_choices(0 * states, actions, won)
            ),
        },
    ),
    "uneven_gae": Exercise(
        _uneven,
        [
            (tensor([0.0, 0, 1]), tensor([0.2, 0.4, 0.6]), tensor([1.0, 0.5, 0.5]), 0.5),
            (noise(6), noise(6, seed=1), tensor([1.0, 1, 0.8, 1, 0.8, 0.8]), 0.9),
        ],
        {
            "You discounted the next value, but not the next advantage.": _only_errors_discounted,
            "You used the next token's discount. Entry t is the discount that follows token t.": (
                lambda rewards, values, discounts, lam: _uneven(
                    rewards, values, discounts.roll(-1), lam
                )
            ),
        },
    ),
    "hindsight_advantages": Exercise(
        lambda values, hindsight, policy: values * (hindsight / policy - 1),
        [
            (tensor([0.4]), tensor([0.75]), tensor([0.5])),
            (noise(5).sigmoid(), noise(5, seed=1).sigmoid(), noise(5, seed=2).sigmoid()),
        ],
        {
            "That is Q. Subtract the value.": lambda values, h, policy: values * h / policy,
            "Your ratio is upside down. An action that winners favour should be credited.": (
                lambda values, h, policy: values * (policy / h - 1)
            ),
        },
    ),
    "information_gains": Exercise(
        _gains,
        [(tensor([0.1, 0.5, 0.4]), 1.0), (noise(6).sigmoid(), 0.0)],
        {
            "Your last turn earns the outcome minus the last probability. It earns the outcome.": (
                lambda probabilities, reward: _gains(
                    probabilities, reward - float(probabilities[-1])
                )
            ),
            "You paid each turn the probability after it, so a known fact is rewarded for again. Pay the "
            "change.": lambda probabilities, reward: torch.cat(
                [probabilities[1:], tensor([reward])]
            ),
        },
    ),
}
