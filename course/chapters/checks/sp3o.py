"""09 · SP³O: the exercises' answers, and the mistakes that get a hint."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, tensor

from course.chapters.assembly import Assembly, Results, credit_of, played_errands
from course.chapters.exercise import Exercise, noise, ragged_mask
from course.chapters.shared_cases import MASKED, critic_weights
from course.credit import Context
from course.credit.auxiliary import AuxiliaryModel
from course.credit.method import Method
from course.credit.timeline import tokens_of
from course.episodes import Episodes, PerToken
from course.experiments.fitting import jump_slope, within_rows
from course.functional.sp3o import anchor_mask
from course.losses import LossSettings
from course.policies import make_critic


class YourSP3O(Method):
    loss, warm_up, critic_rate = LossSettings(average="token"), 20, 3e-3

    def prepare(self, context: Context) -> None:
        self.critic = AuxiliaryModel(make_critic(context.policy), self.critic_rate)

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


def _two_parts(values: Tensor, reward: float) -> Tensor:
    return torch.stack([(values.mean() - reward) ** 2, values.var(correction=0)])


def _anchors(length: int, ratios: Tensor) -> Tensor:
    return anchor_mask(torch.ones(1, length).bool(), ratios.tolist())[0].nonzero()[:, 0]


def _ratios(*shares: float) -> Tensor:
    return tensor(shares, dtype=torch.float64)


EXERCISES = {
    "jump_slope": Exercise(
        jump_slope,
        [
            (tensor([[0.5, 0.6, 0.4]]), tensor([[0.5, 1.0, 0.0]]), ragged_mask(3)),
            (noise(3, 5), noise(3, 5, seed=1), MASKED),
        ],
        {
            "You counted the jump from a row's last value into the padding. "
            "A jump is real where `mask[:, 1:]` is true.": (
                lambda v, true, mask: (
                    (v.diff() * true.diff())[mask[:, :-1]].sum()
                    / true.diff()[mask[:, :-1]].square().sum()
                )
            ),
            "The two are swapped. Divide by the squares of the true jumps.": (
                lambda v, true, mask: jump_slope(true, v, mask)
            ),
            "You compared each value with its row's mean. Compare it with its neighbour.": (
                lambda v, true, mask: (
                    (within_rows(v, mask) * within_rows(true, mask)).sum()
                    / within_rows(true, mask).square().sum()
                )
            ),
        },
    ),
    "loss_parts": Exercise(
        _two_parts,
        [(tensor([0.2, 0.6]), 1.0), (noise(7), 0.0)],
        {
            "Your variance divides by T - 1, so the parts no longer add up to the loss. "
            "Pass `correction=0`.": lambda v, r: torch.stack([(v.mean() - r) ** 2, v.var()]),
            "Your first part is the whole loss. Take the mean of the values before you square.": (
                lambda v, r: torch.stack([((v - r) ** 2).mean(), v.var(correction=0)])
            ),
        },
    ),
    "anchor_positions": Exercise(
        _anchors,
        [(n, _ratios(0.3, 0.6, 0.9)) for n in (16, 64, 7, 4, 1)],
        {
            "You rounded down. The authors round to the nearest position.": (
                lambda n, shares: ((n - 1) * shares).floor().clamp(max=max(n - 2, 0)).unique()
            ),
            "You rounded halves up. `round` sends them to the even neighbour, so 4.5 gives 4.": (
                lambda n, shares: ((n - 1) * shares + 0.5).floor().clamp(max=max(n - 2, 0)).unique()
            ),
            "Positions run from 0 to T - 1, so multiply by T - 1.": (
                lambda n, shares: (n * shares).round().clamp(max=max(n - 2, 0)).unique()
            ),
            "In a short completion an anchor lands on the last token. Lower it to T - 2, or to "
            "0.": (lambda n, shares: ((n - 1) * shares).round().unique()),
            "Two ratios can give the same position. Keep it once.": (
                lambda n, shares: ((n - 1) * shares).round().clamp(max=max(n - 2, 0))
            ),
        },
    ),
    "anchor_loss": Exercise(
        lambda errors, anchors: (errors * critic_weights(anchors, pooled=False)).sum(),
        [
            (tensor([[1.0, 9.0, 3.0], [9.0, 8.0, 9.0]]), tensor([[1, 0, 1], [0, 1, 0]]).bool()),
            (noise(3, 5).square().requires_grad_(), ragged_mask(5, 0, 2)),
        ],
        {
            "You divided by the completion's length. Divide by its number of anchors.": (
                lambda e, anchors: (e * anchors).mean()
            ),
            "That pools all the anchors, as the paper's equation does. Its code averages each "
            "reply first.": lambda e, anchors: e[anchors].mean(),
            "A reply with no anchors gives 0 / 0. Divide by at least 1.": (
                lambda e, anchors: ((e * anchors).sum(1) / anchors.sum(1)).mean()
            ),
        },
    ),
    "YourSP3O": WHOLE,
}
