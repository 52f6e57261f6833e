"""The whole method that the student builds, and the mistakes that get a hint."""

from typing import Any

import torch
from torch import Tensor

from course.chapters.assembly import Assembly, Results, credit_of
from course.credit import Context, Method
from course.credit.multi_agent.roles import within_roles
from course.credit.shapley import all_coalitions, shapley_of_table
from course.episodes import Episodes, PerToken
from course.policies import TablePolicy
from course.tasks import TeamTask, three_roles
from course.tasks.team import PASS


class YourShapleyCredit(Method):
    def worths(self, episodes: Episodes, context: Context) -> Tensor:
        replays = [context.without(episodes, present) for present in all_coalitions(3)[:-1]]
        return torch.stack([*replays, episodes.rewards], dim=1)

    def paid(self, episodes: Episodes, context: Context) -> Tensor:
        return torch.stack([shapley_of_table(row) for row in self.worths(episodes, context)])

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        paid = self.paid(episodes, context)
        return within_roles(paid, torch.arange(3), episodes.group_ids[:, None])


class _ReplaysTheWholeTeam(YourShapleyCredit):
    def worths(self, episodes: Episodes, context: Context) -> Tensor:
        return torch.stack([context.without(episodes, c) for c in all_coalitions(3)], dim=1)


class _Raw(YourShapleyCredit):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return self.paid(episodes, context)


class _OneGroup(YourShapleyCredit):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return within_roles(self.paid(episodes, context), torch.arange(3), torch.tensor(0))


class _ScriptedReplays(Context):
    """A replay has no luck, and so the order in which they are asked for does not matter."""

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
