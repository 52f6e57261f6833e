"""PPO on a reward that has been moved to earlier tokens."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from course.credit.companions import Companion
from course.credit.context import Context
from course.credit.extra_work import ExtraWork, RunSize
from course.credit.needs import require_one_row
from course.credit.token_level.ppo import PPO
from course.episodes import Episodes, PerToken
from course.errors import require_number
from course.policies.outcome_models import make_outcome_model


class Rewarded(PPO):
    """PPO, with `token_rewards` in place of the task's."""

    _paid: tuple[Episodes, Episodes] | None = None

    @abstractmethod
    def token_rewards(self, episodes: Episodes, context: Context) -> PerToken: ...

    def estimate(self, episodes: Episodes, values: PerToken, context: Context) -> PerToken:
        if self._paid is None or self._paid[0] is not episodes:  # The critic gets the same ones.
            with torch.no_grad():
                rewards = self.token_rewards(episodes, context)
            self._paid = episodes, replace(episodes, token_rewards=rewards)
        return super().estimate(self._paid[1], values, context)


class Redistributed(Rewarded):
    """Pay out a `share` of an outcome model's score early, and settle the balance at the end.

    The papers are given their reward model. Ours learns from the outcomes as training goes on.

    share  of the score, from 0 to 1
    """

    needs = "one row"

    def __init__(self, share: float = 1.0, lam: float = 0.95, **options: Any) -> None:
        super().__init__(lam=lam, **options)
        require_number("share", share, 0, 1)
        self.share = share

    def extra_work(self, size: RunSize) -> ExtraWork:
        return replace(super().extra_work(size), adapters=2, critic_rows=size.rows)

    @abstractmethod
    def parts(self, episodes: Episodes, context: Context) -> PerToken:
        """Each token's part of the outcome model's score."""

    def prepare(self, context: Context) -> None:
        require_one_row(self, context, "one whole reply for a reward model to read")
        super().prepare(context)
        model = make_outcome_model(context.policy, context.rng.getrandbits(31))
        self.outcome = Companion(model, model.learning_rate)

    def token_rewards(self, episodes: Episodes, context: Context) -> PerToken:
        early = self.share * self.parts(episodes, context)
        advance = replace(episodes, rewards=early.sum(dim=1), token_rewards=None)
        return episodes.rewards_by_token + early - advance.rewards_by_token

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        metrics = super().update(episodes, context)
        scores = context.read(self.outcome.model, episodes, episodes.mask)
        loss = (scores - episodes.rewards).square().mean()
        return metrics | {"outcome_loss": self.outcome.learn(loss)}

    def state_dict(self) -> dict[str, Tensor]:
        return super().state_dict() | self.outcome.state_dict()

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        super().load_state_dict(state)
        self.outcome.load_state_dict(state)
