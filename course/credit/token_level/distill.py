"""On-policy distillation (Agarwal et al., 2023, arXiv 2306.13649), as credit for sampled tokens."""

from typing import Any

import torch

from course.credit.context import Context
from course.credit.episode_level.grpo import GRPO
from course.credit.extra_work import ExtraWork, RunSize
from course.episodes import Episodes, PerToken
from course.errors import require_number
from course.losses import LossSettings
from course.policies import Policy


class Distill(GRPO):
    """Credit each token with a teacher's log-probability of it, minus the student's.

    teacher         "trained", for a table or a tiny model; a model's name or folder; or a policy
    outcome_weight  how much of GRPO's advantage is added
    """

    needs = "a teacher"
    departs = (
        "TRL's `DistillationTrainer` sums the reverse KL over the vocabulary. Ours scores only the "
        "sampled token, which gives the same gradient on average. Estimates of memory and time "
        "leave out a teacher's own weights."
    )
    loss = LossSettings(average="token")

    def __init__(
        self, teacher: str | Policy = "trained", outcome_weight: float = 0.0, **loss_options: Any
    ) -> None:
        super().__init__(**loss_options)
        require_number("outcome_weight", outcome_weight, 0)
        self.choice, self.outcome_weight = teacher, outcome_weight

    def extra_work(self, size: RunSize) -> ExtraWork:
        return ExtraWork(passes=1)

    def prepare(self, context: Context) -> None:
        self.teacher = context.teacher(self.choice)

    @torch.no_grad()
    def gaps(self, episodes: Episodes, context: Context) -> PerToken:
        if not hasattr(self, "teacher"):
            self.prepare(context)
        return context.read(self.teacher.logprobs, episodes) - context.own_logprobs(episodes)

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        outcome = super().credit(episodes, context)
        return self.gaps(episodes, context) + self.outcome_weight * outcome
