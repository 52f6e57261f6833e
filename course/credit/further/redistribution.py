"""PPO on a reward that has been moved to earlier tokens."""

from abc import abstractmethod
from dataclasses import replace

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from course.credit.auxiliary import AuxiliaryModel
from course.credit.context import Context, require_one_row
from course.credit.further.shapley import Coalitions, exact_shapley, sampled_shapley
from course.credit.ppo import PPO
from course.credit.timeline import Timeline
from course.credit.traits import ExtraWork, RunSize
from course.episodes import Episodes, PerRow, PerToken, TokenMask
from course.plumbing.options import Repeats, Share
from course.policies.reward_models import make_outcome_model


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
    """

    needs = "one row"

    share: Share = Field(1.0, description="of the score, from 0 to 1")
    lam = 0.95

    def extra_work(self, size: RunSize) -> ExtraWork:
        return replace(super().extra_work(size), adapters=2, critic_rows=size.rows)

    @abstractmethod
    def parts(self, episodes: Episodes, context: Context) -> PerToken:
        """Each token's part of the outcome model's score."""

    def prepare(self, context: Context) -> None:
        require_one_row(self, context, "one whole completion for a reward model to read")
        super().prepare(context)
        model = make_outcome_model(context.policy, context.rng.getrandbits(31))
        self.outcome = AuxiliaryModel(model, model.learning_rate)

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


# RED (2024, arXiv 2411.08302), from a reproduction's account of its equations.


def score_changes(before: PerToken, final: PerRow, mask: TokenMask) -> PerToken:
    """The score after each token, minus the score before it."""
    is_last = mask & ~F.pad(mask[:, 1:], (0, 1))
    after = torch.where(is_last, final[:, None], F.pad(before[:, 1:], (0, 1)))
    return (after - before) * mask


class RED(Redistributed):
    """Reward each token with the change that it makes to a reward model's score."""

    departs = (
        "The paper is given a reward model. Ours learns one as it goes, and adds a last payment "
        "so that the total is the true reward."
    )

    def parts(self, episodes: Episodes, context: Context) -> PerToken:
        model = self.outcome.model
        # A transformer gives the final score in the same pass, so one reading is billed.
        before = context.read(model.before_tokens, episodes)
        return score_changes(before, model(episodes, episodes.mask), episodes.mask)


# SCAR (2025, arXiv 2505.20417), from summaries. Its players here are steps.


ROWS_AT_ONCE = 256


class SCAR(Redistributed):
    """Reward each step with its Shapley value in a reward model's score."""

    departs = (
        "The paper is given a reward model, and approximates Shapley values through a hierarchy "
        "of the text. Ours learns its model from outcomes, samples orders of the lines, and adds "
        "a last payment so that the total is the true reward."
    )

    orders: Repeats | None = Field(
        1,
        description="of joining, to sample; null for exact values. The paper uses Owen's "
        "approximation",
    )

    def parts(self, episodes: Episodes, context: Context) -> PerToken:
        players = episodes.step_lengths.shape[1]

        def worth(coalitions: Coalitions) -> Tensor:
            kept = (coalitions[:, episodes.step_ids * episodes.mask] & episodes.mask).flatten(0, 1)
            scores = [
                context.read(self.outcome.model, episodes.select(rows % len(episodes)), kept[rows])
                for rows in torch.arange(len(kept)).split(ROWS_AT_ONCE)
            ]
            return torch.cat(scores).view(len(coalitions), -1).T

        if self.orders is None:
            values = exact_shapley(worth, players)
        else:
            values = sampled_shapley(worth, players, self.orders, context.rng.getrandbits(63))
        steps = Timeline(episodes)
        return steps.on_last_tokens(steps.gather(values))
