"""iStar (2025, arXiv 2509.19199), as its code means to have it."""

from typing import Any

import torch

from course.credit.companions import WithSecondPolicy
from course.credit.context import Context
from course.credit.episode_level.rloo import rloo_advantages
from course.credit.groups import GroupIds, PerEpisode, beats, centred, over_steps, ranking_loss
from course.credit.timeline import Along, StepMask, Timeline, steps_of
from course.episodes import Episodes, PerToken
from course.errors import require_number
from course.losses import LossSettings


def two_level_advantages(
    rewards: PerEpisode, step_rewards: Along, mask: StepMask, group_ids: GroupIds, alpha: float
) -> Along:
    """The episode's leave-one-out advantage, plus alpha times the step's among all its group's."""
    scaled = step_rewards / step_rewards[mask].abs().max().clamp(min=1e-6)
    among_steps = over_steps(centred, scaled, mask, group_ids)
    return (rloo_advantages(rewards, group_ids)[:, None] + alpha * among_steps) * mask


class IStar(WithSecondPolicy):
    """Train a second policy by DPO on outcomes, and use its log-ratios as rewards for steps.

    alpha     the weight of the step's advantage
    dpo_beta  the scale of the second policy's implicit rewards
    """

    departs = (
        "As its description says, we compare a step with all its group's steps, and train the "
        "second policy. The released code appears to do neither."
    )
    loss = LossSettings(average="token")

    def __init__(self, alpha: float = 1.0, dpo_beta: float = 0.05, **loss_options: Any) -> None:
        super().__init__(**loss_options)
        require_number("alpha", alpha, 0)
        require_number("dpo_beta", dpo_beta, 1e-9)
        self.alpha, self.dpo_beta = alpha, dpo_beta

    def step_rewards(self, steps: Timeline, context: Context) -> Along:
        logprobs = context.read(self.companion.model.logprobs, steps.episodes)
        ratios = steps.totals(logprobs - steps.episodes.logprobs)
        # Until the two part ways this is only rounding, which the scaling would magnify.
        return self.dpo_beta * (ratios - ratios.detach() * (ratios.abs().max() < 1e-3))

    @torch.no_grad()
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        steps = steps_of(episodes, context.task)
        rewards = self.step_rewards(steps, context)
        return steps.spread(
            two_level_advantages(steps.returns, rewards, steps.mask, steps.group_ids, self.alpha)
        )

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        steps = steps_of(episodes, context.task)
        scores = self.step_rewards(steps, context).sum(dim=1) / steps.mask.sum(dim=1)
        loss = ranking_loss(scores, beats(steps.returns, steps.group_ids))
        return {"ranking_loss": self.companion.learn(loss)}
