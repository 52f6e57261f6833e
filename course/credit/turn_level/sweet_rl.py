"""SWEET-RL (2025, arXiv 2503.15478): its critic and scores as its code has them."""

from typing import Any

import torch

from course.credit.companions import Companion, WithSecondPolicy, rate_for
from course.credit.context import Context
from course.credit.groups import beats, centred, over_steps, ranking_loss
from course.credit.timeline import steps_of
from course.episodes import Episodes, PerToken
from course.errors import require_number
from course.losses import LossSettings
from course.policies import FoggyPolicy, TablePolicy


class SweetRL(WithSecondPolicy):
    """Score each turn with a second policy that sees what is hidden, trained by DPO on outcomes.

    dpo_beta  the scale of the second policy's implicit rewards
    """

    departs = (
        "The paper ranks sampled candidates for each turn, and trains on the ranking by DPO. We "
        "centre the scores within a group, and use them as advantages. Its critic is fitted "
        "beforehand, and ours as it goes."
    )
    default_task = "search"
    loss = LossSettings(average="token")
    rewrites_prompts = True

    def __init__(self, dpo_beta: float = 0.1, **loss_options: Any) -> None:
        super().__init__(**loss_options)
        require_number("dpo_beta", dpo_beta, 1e-9)
        self.dpo_beta = dpo_beta

    def prepare(self, context: Context) -> None:
        policy = context.policy
        task: Any = context.task
        if isinstance(policy, FoggyPolicy):
            critic = TablePolicy(task, policy.get_buffer("reference_table"))
            self.companion = Companion(critic, rate_for(policy))
        else:
            super().prepare(context)

    def log_ratios(self, episodes: Episodes, context: Context) -> PerToken:
        informed = context.read(self.companion.model.logprobs, context.privileged(episodes))
        return informed - context.score(episodes, reference=True)

    @torch.no_grad()
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        turns = steps_of(episodes, context.task)
        scores = turns.means(self.log_ratios(episodes, context))
        return turns.spread(over_steps(centred, scores, turns.mask, turns.group_ids))

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        turns = steps_of(episodes, context.task)
        means = turns.totals(self.log_ratios(episodes, context)).sum(1) / turns.lengths.sum(1)
        loss = ranking_loss(self.dpo_beta * means, beats(turns.returns, turns.group_ids))
        return {"ranking_loss": self.companion.learn(loss)}
