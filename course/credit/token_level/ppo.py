"""PPO with a critic and GAE (Schulman et al., 2017, arXiv 1707.06347)."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from course.credit.advantages import explained_variance, gae, whiten
from course.credit.context import Context
from course.credit.extra_work import PASSES_WITH_A_GRADIENT, ExtraWork, RunSize
from course.credit.method import Method
from course.episodes import Episodes, PerToken, TokenMask, renumber
from course.errors import CourseError, require_flag, require_number, require_whole
from course.losses import LossSettings
from course.plumbing.limits import MOST_REPEATS, MOST_STEPS
from course.plumbing.optimizers import load_moments, make_adam, moments_of
from course.plumbing.processes import agree_on_gradients
from course.policies import Critic, make_critic
from course.policies.passes import read_in_passes


def clipped_value_errors(
    values: Tensor, old_values: Tensor, targets: Tensor, clip: float
) -> Tensor:
    """The worse of two squared errors: the value's own, and that of the value kept near the old."""
    kept_near = old_values + (values - old_values).clamp(-clip, clip)
    return torch.maximum((values - targets) ** 2, (kept_near - targets) ** 2)


def critic_weights(supervised: TokenMask, pooled: bool) -> PerToken:
    """One mean over all supervised positions, or a mean within each row and then over rows."""
    counts = supervised.sum(dim=1, keepdim=True).clamp(min=1)
    return supervised / (counts.sum() if pooled else counts * len(counts))


def along_episodes(episodes: Episodes, function: Callable[..., Tensor], *parts: Tensor) -> Tensor:
    """Apply a function of rows to whole episodes, whose turns are laid end to end."""
    place = (renumber(episodes.episode_ids), episodes.turns)
    shape = (episodes.count, int(episodes.turns.max()) + 1, episodes.mask.shape[1])
    joined = (part.new_zeros(shape).index_put(place, part).flatten(1) for part in parts)
    return function(*joined).view(shape)[place]


def episode_gae(episodes: Episodes, values: PerToken, gamma: float, lam: float) -> PerToken:
    estimate = partial(gae, gamma=gamma, lam=lam)
    return along_episodes(episodes, estimate, episodes.rewards_by_token, values, episodes.mask)


class PPO(Method):
    """Learn a critic, and take GAE's advantages from its values.

    lam               GAE's λ: 0 trusts the critic's next value, and 1 only the outcome
    gamma             the discount
    value_clip        how far a value may move from its old one before its gradient stops
    critic_rate       Adam's rate for the critic; by default 1e-3 for a tiny model, 1e-4 for a
                      larger one, and 0.03 for a table
    critic_updates    slices of each batch, one update on each; the clip acts from the second
    critic_warmup     steps in which only the critic learns
    pool_critic_loss  one mean over all positions; if false, a mean within each row first
    whiten            standardise the advantages over the batch
    """

    loss = LossSettings(average="token")
    critic: Critic

    def __init__(
        self,
        lam: float = 1.0,
        gamma: float = 1.0,
        value_clip: float = 0.2,
        critic_rate: float | None = None,
        critic_updates: int = 2,
        critic_warmup: int = 0,
        pool_critic_loss: bool = True,
        whiten: bool = True,
        **loss_options: Any,
    ) -> None:
        super().__init__(**loss_options)
        require_number("lam", lam, 0, 1)
        require_number("gamma", gamma, 0, 1)
        require_number("value_clip", value_clip, 0)
        if critic_rate is not None:
            require_number("critic_rate", critic_rate, 0)
        require_whole("critic_updates", critic_updates, 1, MOST_REPEATS)
        require_whole("critic_warmup", critic_warmup, 0, MOST_STEPS)
        require_flag("pool_critic_loss", pool_critic_loss)
        require_flag("whiten", whiten)
        self.lam, self.gamma, self.value_clip, self.whiten = lam, gamma, value_clip, whiten
        self.critic_rate, self.critic_updates = critic_rate, critic_updates
        self.critic_warmup, self.pool_critic_loss = critic_warmup, pool_critic_loss
        self.idle_steps = critic_warmup
        self._credited: tuple[Episodes, PerToken] | None = None

    def extra_work(self, size: RunSize) -> ExtraWork:
        rows = math.ceil(size.rows / self.critic_updates)
        return ExtraWork(adapters=1, critic_rows=rows, passes=1 + PASSES_WITH_A_GRADIENT)

    def prepare(self, context: Context) -> None:
        self.use_critic(make_critic(context.policy))

    def use_critic(self, critic: Critic) -> None:
        """Go on with this critic, and a fresh optimiser for it."""
        rate = critic.learning_rate if self.critic_rate is None else self.critic_rate
        self.critic, self._credited = critic, None
        self.optimizer = make_adam(critic.trainable().values(), rate)

    @torch.no_grad()
    def values(self, episodes: Episodes, context: Context) -> PerToken:
        if not hasattr(self, "critic"):
            self.prepare(context)
        most = self.critic.rows_in_a_pass(episodes)
        return read_in_passes(partial(context.values, self.critic), episodes, most)

    def estimate(self, episodes: Episodes, values: PerToken, context: Context) -> PerToken:
        """Advantages from values. Added to them, they are also the critic's targets."""
        return episode_gae(episodes, values, self.gamma, self.lam)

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
        credited, self._credited = self._credited, None
        old = (
            credited[1] if credited and credited[0] is episodes else self.values(episodes, context)
        )
        targets = old + self.estimate(episodes, old, context)
        supervised, slices = self.supervised(episodes, context), min(self.critic_updates, len(old))
        total = 0.0
        for first in range(slices):
            rows = torch.arange(first, len(episodes), slices)
            weights = critic_weights(supervised[rows], self.pool_critic_loss)
            self.optimizer.zero_grad()
            size = self.critic.rows_in_a_pass(episodes)
            for piece, weight in zip(rows.split(size), weights.split(size), strict=True):
                values = context.values(self.critic, episodes.select(piece))
                errors = clipped_value_errors(values, old[piece], targets[piece], self.value_clip)
                loss = (errors * weight).sum()
                loss.backward()
                total += loss.item() / slices
            agree_on_gradients(self.critic.parameters())
            if not torch.nn.utils.clip_grad_norm_(self.critic.trainable().values(), 1.0).isfinite():
                raise CourseError("The critic's gradient is not finite. Lower critic_rate.")
            self.optimizer.step()
        explained = explained_variance(old, targets, episodes.mask)
        return {"value_loss": total, "explained_variance": float(explained)}

    def state_dict(self) -> dict[str, Tensor]:
        parameters = self.critic.trainable()
        weights = {name: parameter.detach() for name, parameter in parameters.items()}
        return weights | moments_of(self.optimizer, parameters)

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        names = list(self.critic.trainable())
        self.critic.load_state_dict({name: state[name] for name in names}, strict=False)
        load_moments(self.optimizer, names, state)
