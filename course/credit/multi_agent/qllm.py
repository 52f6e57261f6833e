"""QLLM (2025, arXiv 2504.12961): each role learns a Q, and a fixed function mixes them."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from course.credit.companions import Companion, WithCompanion
from course.credit.context import Context
from course.credit.groups import centred
from course.credit.multi_agent.roles import PerRole
from course.credit.needs import require_team
from course.episodes import Episodes, PerToken
from course.errors import CourseError, require_number, require_whole
from course.losses import LossSettings
from course.plumbing.limits import MOST_REPEATS
from course.policies import TabularPolicy
from course.policies.scorers import make_scorer

Importance = Sequence[float] | Callable[[Episodes], Tensor] | None


def mixing_weights(importance: Tensor) -> Tensor:
    """The team's Q is the sum of its roles' Q, each times its weight. Equal roles weigh 1."""
    return importance.shape[-1] * importance.softmax(dim=-1)


class QLLM(WithCompanion):
    """Fit a fixed mixture of the roles' Q values to the team's reward, and credit each its part.

    importance      a logit for each role, such as [1,1,-3]; in Python, also a function from
                    episodes to (episodes, roles). By default the roles are equal
    critic_updates  updates of the Q values after each batch
    """

    default_task = "team"
    needs = "a team"
    departs = (
        "There a language model writes the mixing function, and here you give it: no model's text "
        "is run. It has the form that the code uses for foraging. The agents there act greedily on "
        "their Q, and ours take a policy gradient on it."
    )
    loss = LossSettings(average="token")

    def __init__(
        self, importance: Importance = None, critic_updates: int = 1, **loss_options: Any
    ) -> None:
        super().__init__(**loss_options)
        require_whole("critic_updates", critic_updates, 1, MOST_REPEATS)
        if not (importance is None or callable(importance) or isinstance(importance, list | tuple)):
            raise CourseError(f"importance must be a list such as [1,1,-3], not {importance!r}.")
        for logit in () if callable(importance) else importance or ():
            require_number("Each number in importance", logit, -100, 100)
        self.importance, self.critic_updates = importance, critic_updates

    def prepare(self, context: Context) -> None:
        require_team(self, context)
        roles = context.task.horizon  # type: ignore[union-attr]
        if isinstance(self.importance, list | tuple) and len(self.importance) != roles:
            raise CourseError(f"This team has {roles} roles. Give importance {roles} numbers.")
        scorer = make_scorer(context.policy)
        self.companion = Companion(scorer, scorer.learning_rate)

    def weights(self, episodes: Episodes) -> PerRole:
        given = self.importance(episodes) if callable(self.importance) else self.importance
        logits = torch.as_tensor(0 if given is None else given).float()
        return mixing_weights(logits.expand(episodes.mask.shape))

    @torch.no_grad()
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        assert isinstance(context.policy, TabularPolicy)
        table, chances = self.companion.model.table, context.policy.log_table().exp()
        usual = (chances * table).sum(dim=1)[episodes.states]
        return self.weights(episodes) * (
            context.step_scores(self.companion.model, episodes) - usual
        )

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        # With the group's mean taken off, the tables need learn only what differs among messages.
        targets = centred(episodes.rewards, episodes.group_ids).float()
        for _ in range(self.critic_updates):
            own = context.step_scores(self.companion.model, episodes)
            mixed = (self.weights(episodes) * own).sum(dim=1)
            loss = self.companion.learn((mixed - targets).square().mean())
        return {"value_loss": loss}
