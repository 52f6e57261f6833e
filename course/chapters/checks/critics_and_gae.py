"""06 · Critics and GAE: the exercises' answers, and the mistakes that get a hint."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, tensor

from course.chapters.assembly import Assembly, Results, credit_of, written_chains
from course.chapters.exercise import Exercise, noise, ragged_mask
from course.chapters.shared_cases import MASKED, clipped_value_errors
from course.credit import Context
from course.credit.auxiliary import AuxiliaryModel
from course.credit.method import Method
from course.episodes import Episodes, PerToken
from course.functional.gae import explained_variance, gae, td_errors, whiten
from course.losses import LossSettings
from course.policies import make_critic


class YourPPO(Method):
    loss, lam = LossSettings(average="token"), 1.0

    def prepare(self, context: Context) -> None:
        self.critic = AuxiliaryModel(make_critic(context.policy), learning_rate=1e-3)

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


def _next(values: Tensor) -> Tensor:
    return F.pad(values[:, 1:], (0, 1))


def _accumulate(errors: Tensor, decay: float) -> Tensor:
    """With values of zero, the TD errors are the rewards."""
    return gae(errors, torch.zeros_like(errors), torch.ones_like(errors).bool(), 1.0, decay)


def _value_loss(values: Tensor, old: Tensor, targets: Tensor, clip: float) -> Tensor:
    return clipped_value_errors(values, old, targets, clip).mean()


def _kept_near(values: Tensor, old: Tensor, clip: float) -> Tensor:
    return old + (values - old).clamp(-clip, clip)


EXERCISES = {
    "td_errors": Exercise(
        td_errors,
        [
            (tensor([[0.0, 0.0, 1.0]]), tensor([[0.5, 0.75, 0.25]]), ragged_mask(3), 1.0),
            (noise(3, 5), noise(3, 5, seed=1), MASKED, 0.9),
        ],
        {
            "A short row's last token is reading a value from the padding. After the end the "
            "value is 0, so mask the values before you shift them.": (
                lambda r, v, mask, gamma: (r + gamma * _next(v) - v) * mask
            ),
            "The next value is not discounted. Multiply it by gamma.": (
                lambda r, v, mask, gamma: td_errors(r, v, mask)
            ),
            "`roll` wraps round, so the last token sees the first value. Pad with 0 instead.": (
                lambda r, v, mask, gamma: (r + gamma * (v * mask).roll(-1, 1) - v) * mask
            ),
            "The padding still holds numbers. Multiply the result by the mask.": (
                lambda r, v, mask, gamma: r + gamma * _next(v * mask) - v * mask
            ),
        },
    ),
    "gae": Exercise(
        lambda errors, gamma, lam: _accumulate(errors, gamma * lam),
        [(tensor([[0.25, -0.5, 0.75]]), 1.0, 0.5), (noise(3, 5), 0.9, 0.8)],
        {
            "You went forwards, so each step collects the errors before it. Start from the end.": (
                lambda errors, gamma, lam: _accumulate(errors.flip(1), gamma * lam).flip(1)
            ),
            "Each later error shrinks by gamma times lambda, and you left gamma out.": (
                lambda errors, gamma, lam: _accumulate(errors, lam)
            ),
            "You added only the next error. Add the next advantage, which holds all the rest.": (
                lambda errors, gamma, lam: errors + gamma * lam * _next(errors)
            ),
        },
    ),
    "whiten": Exercise(
        whiten,
        [(tensor([[1.0, 3.0], [5.0, 100.0]]), ragged_mask(2, 1)), (noise(3, 5), MASKED)],
        {
            "The padding is in your statistics. Take them from `advantages[mask]`.": (
                lambda a, mask: (a - a.mean()) / a.std() * mask
            ),
            "The padding no longer holds zeros. Multiply the result by the mask.": (
                lambda a, mask: (a - a[mask].mean()) / a[mask].std()
            ),
            "Your variance divides by n. verl divides by n - 1, as torch's `var` does.": (
                lambda a, mask: (a - a[mask].mean()) / a[mask].std(correction=0) * mask
            ),
            "You divided by the variance. Divide by its square root.": (
                lambda a, mask: (a - a[mask].mean()) / a[mask].var() * mask
            ),
        },
    ),
    "value_loss": Exercise(
        _value_loss,
        [
            (tensor([0.9, 0.1]), tensor([0.5, 0.5]), tensor([1.0, 1.0]), 0.2),
            (noise(7).requires_grad_(), noise(7, seed=1), noise(7, seed=2), 0.5),
        ],
        {
            "You took the smaller error. This is a loss, so the pessimistic one is the larger.": (
                lambda v, old, y, c: torch.minimum(
                    (v - y) ** 2, (_kept_near(v, old, c) - y) ** 2
                ).mean()
            ),
            "You always clip, so a value that has moved the wrong way gets no gradient. "
            "Take the larger of the two errors.": (
                lambda v, old, y, c: ((_kept_near(v, old, c) - y) ** 2).mean()
            ),
            "That is the plain squared error. Compare it with the clipped value's.": (
                lambda v, old, y, c: ((v - y) ** 2).mean()
            ),
        },
    ),
    "explained_variance": Exercise(
        lambda values, targets: explained_variance(values, targets, torch.ones_like(values).bool()),
        [(tensor([0.25, 0.75]), tensor([0.0, 1.0])), (noise(7) + 1, 2 * noise(7, seed=1))],
        {
            "That is the share left unexplained. Subtract it from 1.": (
                lambda v, y: (y - v).var() / y.var()
            ),
            "That only says how much the values vary. Use the variance of their errors.": (
                lambda v, y: v.var() / y.var()
            ),
            "You used the mean squared error, which gives R². Explained variance forgives a "
            "constant offset.": lambda v, y: 1 - ((y - v) ** 2).mean() / y.var(correction=0),
        },
    ),
    "YourPPO": WHOLE,
}
