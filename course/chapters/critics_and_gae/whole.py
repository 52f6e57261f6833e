"""The whole method that the student builds, and the mistakes that get a hint."""

from typing import Any

import torch
from torch import Tensor

from course.chapters.assembly import Assembly, Results, credit_of, written_chains
from course.chapters.exercise import noise
from course.credit import Context, Method
from course.credit.advantages import gae, whiten
from course.credit.companions import Companion
from course.credit.token_level.ppo import clipped_value_errors
from course.episodes import Episodes, PerToken
from course.losses import LossSettings
from course.policies import make_critic


class YourPPO(Method):
    loss, lam = LossSettings(average="token"), 1.0

    def prepare(self, context: Context) -> None:
        self.critic = Companion(make_critic(context.policy), rate=1e-3)

    @torch.no_grad()
    def estimates(self, episodes: Episodes, context: Context) -> tuple[PerToken, PerToken]:
        values = context.values(self.critic.model, episodes)
        return values, gae(episodes.rewards_by_token, values, episodes.mask, 1.0, self.lam)

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return whiten(self.estimates(episodes, context)[1], episodes.mask)

    def targets(self, old: PerToken, advantages: PerToken, mask: Tensor) -> PerToken:
        return old + advantages

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        old, advantages = self.estimates(episodes, context)
        targets = self.targets(old, advantages, episodes.mask)
        for _ in range(2):
            values = context.values(self.critic.model, episodes)
            self.critic.learn(clipped_value_errors(values, old, targets, 0.2)[episodes.mask].mean())
        return {}


class _Unwhitened(YourPPO):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return self.estimates(episodes, context)[1]


class _LearnsAdvantages(YourPPO):
    def targets(self, old: PerToken, advantages: PerToken, mask: Tensor) -> PerToken:
        return advantages


class _WhitenedTargets(YourPPO):
    def targets(self, old: PerToken, advantages: PerToken, mask: Tensor) -> PerToken:
        return old + whiten(advantages, mask)


class _NeverLearns(YourPPO):
    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        return {}


def _trial(method: Any) -> Results:
    episodes, context = written_chains()
    method.prepare(context)
    method.lam, critic = 0.7, method.critic.model
    critic.weight.data = 0.03 * noise(len(critic.weight))
    credit = credit_of(method, episodes, context)
    method.update(episodes, context)
    return {"The credit": credit, "The critic's value after `update`": critic(episodes).detach()}


WHOLE = Assembly(
    YourPPO,
    _trial,
    {
        "The policy's credit must be whitened.": _Unwhitened,
        "Your critic learns the advantage. Add the old value to it.": _LearnsAdvantages,
        "Your targets use whitened advantages. Only the policy's are whitened.": _WhitenedTargets,
        "Your critic did not move. Hand each loss to `self.critic.learn`.": _NeverLearns,
    },
)
