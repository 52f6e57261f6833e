"""21 · Teams: the exercises' answers, and the mistakes that get a hint."""

from typing import Any

import torch
from torch import Tensor, tensor

from course.chapters.assembly import Assembly, Results, credit_of
from course.chapters.exercise import Exercise, noise
from course.chapters.shared_cases import GLOVES, differences, players
from course.credit import Context
from course.credit.further.shapley import all_coalitions, shapley_of_table
from course.credit.further.teams import within_roles
from course.credit.method import Method
from course.episodes import Episodes, PerToken
from course.policies import TablePolicy
from course.tasks import TeamTask, three_roles
from course.tasks.team import PASS


class YourShapleyCredit(Method):
    def worths(self, episodes: Episodes, context: Context) -> Tensor:
        replays = [context.without(episodes, present) for present in all_coalitions(3)[:-1]]
        return torch.stack([*replays, episodes.rewards], dim=1)

    def shares_given(self, episodes: Episodes, context: Context) -> Tensor:
        return torch.stack([shapley_of_table(row) for row in self.worths(episodes, context)])

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        shares_given = self.shares_given(episodes, context)
        return within_roles(shares_given, torch.arange(3), episodes.group_ids[:, None])


class _ReplaysTheWholeTeam(YourShapleyCredit):
    def worths(self, episodes: Episodes, context: Context) -> Tensor:
        return torch.stack([context.without(episodes, c) for c in all_coalitions(3)], dim=1)


class _Raw(YourShapleyCredit):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return self.shares_given(episodes, context)


class _OneGroup(YourShapleyCredit):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return within_roles(self.shares_given(episodes, context), torch.arange(3), torch.tensor(0))


class _ScriptedReplays(Context):
    """A replay is deterministic, and so the order in which they are asked for does not matter."""

    def without(self, episodes: Episodes, present: Tensor, respond: bool = False) -> Tensor:
        assert isinstance(self.task, TeamTask)
        said = episodes.tokens.where(present, PASS)
        return self.task.chances[torch.tensor(episodes.problems), *said.T] + 0.1 * said[:, 2]


def _trial(method: Any) -> Results:
    context = _ScriptedReplays(task := three_roles(), TablePolicy(task), 2, 8)
    return {"The credit": credit_of(method, context.sample(), context)}


WHOLE = Assembly(
    YourShapleyCredit,
    _trial,
    {
        "You replayed the whole team. Its worth is the reward that it really earned.": (
            _ReplaysTheWholeTeam
        ),
        "Those are the Shapley values. Now standardise them within each role.": _Raw,
        "You compared episodes on different problems. Standardise each group apart.": _OneGroup,
    },
)


def _counterfactual(probabilities: Tensor, policy: Tensor, said: Tensor) -> Tensor:
    varied = [probabilities[(*said[:k], slice(None), *said[k + 1 :])] for k in range(len(said))]
    return probabilities[tuple(said)] - (policy * torch.stack(varied)).sum(dim=1)


def _by_role(rewards: Tensor, roles: Tensor) -> Tensor:
    return within_roles(rewards, roles, tensor(0))


def _in_turn(probabilities: Tensor, policies: list[Tensor], said: Tensor) -> Tensor:
    tables = [probabilities]
    for policy in reversed(policies):
        tables.insert(0, (policy * tables[0]).sum(dim=-1))
    return torch.stack([table[tuple(said[:k])] for k, table in enumerate(tables)]).diff()


def _critics_credit(numbers: Tensor, rewards: Tensor) -> Tensor:
    is_usable = (numbers.abs() <= 1).all(dim=1, keepdim=True)
    shares_given = numbers.where(is_usable, rewards[:, None])
    return shares_given - shares_given.mean(dim=0)


_FOLLOWS = [tensor([0.5, 0.5]), tensor([[0.9, 0.1], [0.1, 0.9]])]
_OF_THREE = [noise(*[4] * k, seed=k).softmax(dim=-1) for k in (1, 2, 3)]
_UNREADABLE = tensor([[0.5, 0.1], [torch.nan, 0.3], [0.2, 7.0]])

EXERCISES = {
    "YourShapleyCredit": WHOLE,
    "credit_in_turn": Exercise(
        _in_turn,
        [
            (tensor([[0.0, 1.0], [0.0, 1.0]]), _FOLLOWS, tensor([1, 1])),
            (noise(4, 4, 4).sigmoid(), _OF_THREE, tensor([2, 0, 3])),
        ],
        {
            "You took plain means over the later messages. Weight them by each role's policy.": (
                lambda probabilities, each, said: _in_turn(
                    probabilities, [(0 * policy).softmax(-1) for policy in each], said
                )
            ),
            "Each role got the whole change so far. Give it only its own step.": (
                lambda probabilities, each, said: _in_turn(probabilities, each, said).cumsum(dim=0)
            ),
        },
    ),
    "critics_credit": Exercise(
        _critics_credit,
        [(_UNREADABLE, tensor([1.0, 0.0, 1.0])), (noise(7, 3), noise(7, seed=1).sigmoid())],
        {
            "You replaced only the bad number. If one is unusable, distrust the whole "
            "completion.": (
                lambda numbers, rewards: (
                    (shares_given := numbers.where(numbers.abs() <= 1, rewards[:, None]))
                    - shares_given.mean(dim=0)
                )
            ),
            "You compared the roles of one episode. Compare each role with itself.": (
                lambda numbers, rewards: (
                    (
                        shares_given := numbers.where(
                            (numbers.abs() <= 1).all(1, True), rewards[:, None]
                        )
                    )
                    - shares_given.mean(dim=1, keepdim=True)
                )
            ),
        },
    ),
    "difference_rewards": Exercise(
        differences,
        [(GLOVES,), (noise(16),)],
        {
            "That is what each role earns alone. Remove it from the whole team instead.": (
                lambda worths: worths[2 ** players(worths)] - worths[0]
            ),
            "That is the team's worth without each role. Subtract it from the whole team's.": (
                lambda worths: worths[-1] - differences(worths)
            ),
        },
    ),
    "counterfactual_credit": Exercise(
        _counterfactual,
        [
            (tensor([[0.0, 0.2], [0.4, 1.0]]), tensor([[0.5, 0.5], [0.9, 0.1]]), tensor([1, 1])),
            (noise(4, 4, 4).sigmoid(), noise(3, 4, seed=1).softmax(dim=1), tensor([2, 0, 3])),
        ],
        {
            "You took a plain mean over the other messages. Weight them by the role's policy.": (
                lambda probabilities, policy, said: _counterfactual(
                    probabilities, (0 * policy).softmax(1), said
                )
            ),
            "You replaced the message with a pass, which is the difference reward.": (
                lambda probabilities, policy, said: _counterfactual(
                    probabilities, torch.eye(policy.shape[1])[:1].expand_as(policy), said
                )
            ),
        },
    ),
    "within_roles": Exercise(
        _by_role,
        [
            (tensor([1.0, 1, 0, 1, 0]), tensor([0, 0, 0, 1, 1])),
            (noise(9), tensor([0, 2, 1, 1, 0, 2, 2, 0, 1])),
        ],
        {
            "You pooled all the roles. Each needs its own mean and spread.": (
                lambda rewards, roles: _by_role(rewards, 0 * roles)
            ),
            "You subtracted each role's mean, but did not divide by its spread.": (
                lambda rewards, roles: (
                    rewards - torch.stack([rewards[roles == r].mean() for r in roles])
                )
            ),
        },
    ),
}
