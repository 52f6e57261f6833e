"""PPO with a critic and GAE (Schulman et al., 2017, arXiv 1707.06347)."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from statistics import fmean

import torch
from pydantic import Field
from torch import Tensor

from course.credit.auxiliary import AuxiliaryModel, WithAuxiliaryModel
from course.credit.context import Context
from course.credit.traits import PASSES_WITH_A_GRADIENT, ExtraWork, RunSize
from course.episodes import Episodes, PerToken, TokenMask
from course.functional.gae import explained_variance, gae, whiten
from course.functional.groups import group_index
from course.functional.losses import aggregation_weights, value_loss
from course.losses import LossSettings
from course.plumbing.optimizers import descend
from course.plumbing.options import NonNegative, Repeats, Share, Steps
from course.policies.batches import read_in_passes
from course.policies.critics import Critic, make_critic


def along_episodes(episodes: Episodes, function: Callable[..., Tensor], *parts: Tensor) -> Tensor:
    """Apply a function of rows to whole episodes, whose turns are laid end to end."""
    place = (group_index(episodes.episode_ids), episodes.turns)
    shape = (episodes.count, int(episodes.turns.max()) + 1, episodes.mask.shape[1])
    joined = (part.new_zeros(shape).index_put(place, part).flatten(1) for part in parts)
    return function(*joined).view(shape)[place]


class PPO(WithAuxiliaryModel):
    """Learn a critic, and take GAE's advantages from its values."""

    loss = LossSettings(average="token")
    critic: Critic

    lam: Share = Field(
        1.0, description="GAE's λ: 0 trusts the critic's next value, and 1 only the outcome"
    )
    gamma: Share = Field(1.0, description="the discount")
    value_clip: NonNegative = Field(
        0.2, description="how far a value may move from its old one before its gradient stops"
    )
    critic_rate: NonNegative | None = Field(
        None,
        description="the critic's learning rate; by default 1e-3 for a tiny model, 1e-4 for a "
        "larger one, and 0.03 for a table",
    )
    critic_updates: Repeats = Field(
        2,
        description="slices of each batch, with one update on each; the clip acts from the second",
    )
    critic_warmup: Steps = Field(0, description="steps in which only the critic learns")
    pool_critic_loss: bool = Field(
        True, description="one mean over all positions; if false, a mean within each row first"
    )
    whiten: bool = Field(True, description="standardise the advantages over the batch")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.idle_steps = self.critic_warmup
        self._credited: tuple[Episodes, PerToken] | None = None

    def extra_work(self, size: RunSize) -> ExtraWork:
        rows = math.ceil(size.rows / self.critic_updates)
        return ExtraWork(adapters=1, critic_rows=rows, passes=1 + PASSES_WITH_A_GRADIENT)

    def prepare(self, context: Context) -> None:
        self.use_critic(make_critic(context.policy))

    def use_critic(self, critic: Critic) -> None:
        """Go on with this critic, and a fresh optimiser for it."""
        learning_rate = critic.learning_rate if self.critic_rate is None else self.critic_rate
        self.critic = critic
        self.auxiliary = AuxiliaryModel(critic, learning_rate, prefix="")
        self._credited = None

    @torch.no_grad()
    def values(self, episodes: Episodes, context: Context) -> PerToken:
        if not hasattr(self, "critic"):
            self.prepare(context)
        rows = self.critic.rows_in_a_pass(episodes)
        return read_in_passes(partial(context.values, self.critic), episodes, rows)

    def estimate(self, episodes: Episodes, values: PerToken, context: Context) -> PerToken:
        """Advantages from values. Added to them, they are also the critic's targets."""
        rule = partial(gae, gamma=self.gamma, lam=self.lam)
        return along_episodes(episodes, rule, episodes.rewards_by_token, values, episodes.mask)

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        values = self.values(episodes, context)
        self._credited = (episodes, values)  # Saves `update` from reading the batch again.
        advantages = self.estimate(episodes, values, context)
        if context.step < self.critic_warmup:
            return torch.zeros_like(advantages)
        return whiten(advantages, episodes.mask) if self.whiten else advantages

    def supervised(self, episodes: Episodes, context: Context) -> TokenMask:
        """The positions at which the critic is trained."""
        return episodes.mask

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        if self._credited and self._credited[0] is episodes:
            old = self._credited[1]
        else:
            old = self.values(episodes, context)
        self._credited = None
        targets = old + self.estimate(episodes, old, context)
        supervised = self.supervised(episodes, context)

        def losses(rows: Tensor) -> Iterator[Tensor]:
            """One for each pass that fits in memory."""
            aggregation = "token" if self.pool_critic_loss else "sequence"
            weights = aggregation_weights(supervised[rows], aggregation)
            size = self.critic.rows_in_a_pass(episodes)
            for piece, weight in zip(rows.split(size), weights.split(size), strict=True):
                values = context.values(self.critic, episodes.select(piece))
                yield value_loss(values, old[piece], targets[piece], weight, self.value_clip)

        count = min(self.critic_updates, len(episodes))
        slices = [torch.arange(first, len(episodes), count) for first in range(count)]
        loss = fmean(descend(self.auxiliary.optimizer, losses(rows)) for rows in slices)
        explained = explained_variance(old, targets, episodes.mask)
        return {"value_loss": loss, "explained_variance": float(explained)}
