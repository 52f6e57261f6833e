"""LLM-MCA (2025, arXiv 2502.16863), from its abstract."""

from typing import Any

import torch

from course.credit.context import Context
from course.credit.groups import centred
from course.credit.method import Method
from course.credit.needs import require_team
from course.episodes import Episodes, PerToken
from course.losses import LossSettings
from course.rewards.team_critics import ChatCritic, Reader, SimulatedCritic


class LLMMCA(Method):
    """A model reads the whole episode, and pays each role a number in place of the team's reward.

    critic        "simulated"; a chat model's name or folder; or, in Python, a function of text
    critic_error  the standard deviation of the simulated critic's errors
    """

    default_task = "team"
    needs = "a team, and a critic"
    departs = (
        "It rests on the abstract. The question is in our own words, and shows one episode at a "
        "time. The agents there are Q-networks. Ours take a policy gradient, on each number minus "
        "its role's mean in the group. The simulated critic sees the task's table of chances."
    )
    loss = LossSettings(average="token")
    only_reports = True

    def __init__(
        self, critic: str | Reader = "simulated", critic_error: float = 0.1, **loss_options: Any
    ) -> None:
        super().__init__(**loss_options)
        simulated = SimulatedCritic(critic_error)
        self.critic, self.unreadable = simulated if critic == "simulated" else ChatCritic(critic), 0

    def prepare(self, context: Context) -> None:
        require_team(self, context)
        self.critic.require_fit(context.task, context.policy)

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        paid, self.unreadable = context.verdicts(self.critic, episodes)
        return torch.stack([centred(own, episodes.group_ids) for own in paid.T], dim=1).float()

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        return {"unreadable_verdicts": self.unreadable}
