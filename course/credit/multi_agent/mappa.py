"""MAPPA (2026, arXiv 2601.23228), as its code has it, without its KL term."""

import torch

from course.credit.companions import Judged
from course.credit.context import Context
from course.credit.multi_agent.roles import within_roles
from course.credit.needs import require_team
from course.credit.timeline import Timeline
from course.episodes import Episodes, PerToken


class MAPPA(Judged):
    """A coach scores each message out of 10. The team's reward is not used at all."""

    departs = "We lack its KL term, and the simulated judge scores only 0 or 10."
    default_task = "team"
    needs = "a team, and a judge"

    def prepare(self, context: Context) -> None:
        require_team(self, context)
        super().prepare(context)

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        scores = (10 * self.chances(Timeline(episodes), context)).round() / 10
        # Standardised over the role's whole batch, with no baseline for each problem.
        return within_roles(scores, torch.arange(scores.shape[1]), torch.tensor(0))
