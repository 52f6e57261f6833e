"""The whole method that the student builds, and the mistakes that get a hint."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from course.chapters.assembly import Assembly, Results, credit_of, played_errands
from course.chapters.exercise import noise
from course.credit import Context, Method
from course.credit.companions import Companion
from course.credit.timeline import tokens_of
from course.credit.token_level.ppo import critic_weights
from course.credit.token_level.sp3o import anchor_mask
from course.episodes import Episodes, PerToken
from course.losses import LossSettings
from course.policies import make_critic


class YourSP3O(Method):
    loss, warm_up, critic_rate = LossSettings(average="token"), 20, 3e-3

    def prepare(self, context: Context) -> None:
        self.critic = Companion(make_critic(context.policy), self.critic_rate)

    @torch.no_grad()
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        advantages = episodes.returns[:, None] - context.values(self.critic.model, episodes)
        return advantages * (context.step >= self.warm_up)

    def supervised(self, mask: Tensor, context: Context) -> Tensor:
        return mask if context.step < self.warm_up else anchor_mask(mask)

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        tokens = tokens_of(episodes)
        values = tokens.totals(context.values(self.critic.model, episodes))
        weights = critic_weights(self.supervised(tokens.mask, context), pooled=False)
        self.critic.learn(((values - tokens.returns[:, None]) ** 2 * weights).sum())
        return {}


class _AlwaysSparse(YourSP3O):
    def supervised(self, mask: Tensor, context: Context) -> Tensor:
        return anchor_mask(mask)


class _AlwaysDense(YourSP3O):
    def supervised(self, mask: Tensor, context: Context) -> Tensor:
        return mask


class _StartsAtOnce(YourSP3O):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return super().credit(episodes, replace(context, step=self.warm_up))


class _TurnsOwnReward(YourSP3O):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        lost = (episodes.returns - episodes.rewards)[:, None] * (context.step >= self.warm_up)
        return super().credit(episodes, context) - lost


def _trial(method: Any) -> Results:
    (episodes, context), found = played_errands(), {}
    method.prepare(context)
    critic, losses = method.critic.model, list[Tensor]()
    critic.weight.data = 0.1 * noise(len(critic.weight))
    method.critic.learn = losses.append
    for stage, context.step in (("during", 19), ("after", 20)):
        losses.clear()
        found[f"The credit {stage} the warm-up"] = credit_of(method, episodes, context)
        method.update(episodes, context)
        learned = [loss.detach() for loss in losses if loss.requires_grad]
        found[f"The loss that the critic learns from {stage} it"] = sum(learned, torch.zeros(()))
    return found


WHOLE = Assembly(
    YourSP3O,
    _trial,
    {
        "During the warm-up the critic must learn at every position.": _AlwaysSparse,
        "That is dense PPO. After the warm-up, only the anchors count.": _AlwaysDense,
        "The policy must get no credit until the warm-up is over.": _StartsAtOnce,
        "`rewards` is what one turn earned. The episode's reward is in `returns`.": _TurnsOwnReward,
    },
)
