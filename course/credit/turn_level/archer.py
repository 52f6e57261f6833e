"""ArCHer (2024, arXiv 2402.19446), after its code."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from course.credit.companions import Companion, WithCompanion
from course.credit.context import Context
from course.credit.extra_work import ExtraWork, RunSize
from course.credit.timeline import Along, Timeline, steps_of
from course.episodes import Episodes, PerToken
from course.errors import require_number, require_whole
from course.losses import LossSettings
from course.plumbing.limits import MOST_REPEATS, MOST_STEPS
from course.plumbing.optimizers import under
from course.policies import Critic, make_critic
from course.policies.scorers import Scorer, make_scorer

POLYAK = 0.1  # How far the target networks move towards the learning ones after each update.


def cautious_advantages(q: Tensor, v: Tensor) -> Tensor:
    """The twins are along the first axis. The lower estimate of each is used."""
    return q.amin(dim=0) - v.amin(dim=0)


def q_targets(rewards: Along, values: Tensor, gamma: float) -> Tensor:
    """The reward plus the next turn's value. `values` is zero on padding."""
    return rewards + gamma * F.pad(values[..., 1:], (0, 1))


def _q_of(scorer: Scorer, turns: Timeline, context: Context) -> Along:
    return turns.gather(context.step_scores(scorer, turns.episodes))


def _v_of(critic: Critic, turns: Timeline, context: Context) -> Along:
    return turns.at_starts(context.values(critic, turns.episodes))


class _Critics(nn.Module):
    def __init__(self, context: Context, seed: int) -> None:
        super().__init__()
        self.qs: Any = nn.ModuleList(make_scorer(context.policy, seed + i) for i in range(2))
        self.vs: Any = nn.ModuleList(make_critic(context.policy) for _ in range(2))

    def q(self, turns: Timeline, context: Context) -> Tensor:
        return torch.stack([_q_of(q, turns, context) for q in self.qs])

    def v(self, turns: Timeline, context: Context) -> Tensor:
        return torch.stack([_v_of(v, turns, context) for v in self.vs])


class ArCHer(WithCompanion):
    """Learn Q and V for turns by TD, from old batches too, and credit their difference.

    gamma           the discount for each turn
    memory          how many batches are kept for Q to learn from
    critic_updates  updates of the critics after each batch. The code takes 50 to the actor's 3
    critic_warmup   batches in which only the critics learn
    """

    default_task = "fork_chain"  # In text, its four critics make a step very slow.
    departs = (
        "There the actor and V learn from fresh actions in stored states. Here both use the newest "
        "batch, and only Q learns from old ones. On a table the twins stay equal, and both are "
        "still billed."
    )
    loss = LossSettings(average="constant")

    def __init__(
        self,
        gamma: float = 0.95,
        memory: int = 32,
        critic_updates: int = 16,
        critic_warmup: int = 20,
        **loss_options: Any,
    ) -> None:
        super().__init__(**loss_options)
        require_whole("critic_warmup", critic_warmup, 0, MOST_STEPS)
        self.idle_steps = critic_warmup
        require_number("gamma", gamma, 0, 1)
        require_whole("memory", memory, 1, MOST_REPEATS)
        require_whole("critic_updates", critic_updates, 1, MOST_REPEATS)
        self.gamma, self.critic_updates = gamma, critic_updates
        self.stored = deque[Timeline](maxlen=memory)

    def extra_work(self, size: RunSize) -> ExtraWork:
        # Four critics. Their four targets are weights alone, and add up to one more.
        return ExtraWork(adapters=5, critic_rows=size.rows)

    def prepare(self, context: Context) -> None:
        seed = context.rng.getrandbits(30)
        self.critics, self.targets = _Critics(context, seed), _Critics(context, seed)
        # The targets are only ever read without a gradient. They are here to be saved.
        both = nn.ModuleList([self.critics, self.targets])
        self.companion = Companion(both, self.critics.qs[0].learning_rate)
        self.stored.clear()

    @torch.no_grad()
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        if context.step < self.idle_steps:
            return torch.zeros(episodes.mask.shape)
        turns = steps_of(episodes, context.task)
        q, v = self.critics.q(turns, context), self.critics.v(turns, context)
        return turns.spread(cautious_advantages(q, v))

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        self.stored.append(fresh := steps_of(episodes, context.task))
        for _ in range(self.critic_updates):
            old = context.rng.choice(self.stored)
            loss = self.companion.learn_from_parts(self._losses(old, fresh, context))
            for target, weight in zip(
                self.targets.parameters(), self.critics.parameters(), strict=True
            ):
                if weight.requires_grad:
                    target.data.lerp_(weight.data, POLYAK)
        return {"value_loss": loss}

    def _losses(self, old: Timeline, fresh: Timeline, context: Context) -> Iterator[Tensor]:
        """Each critic's part of the mean squared error, over both twins."""
        with torch.no_grad():
            wanted_q = q_targets(old.rewards, self.targets.v(old, context), self.gamma)
            wanted_v = self.targets.q(fresh, context)
        for q, wanted in zip(self.critics.qs, wanted_q, strict=True):
            yield (_q_of(q, old, context) - wanted)[old.mask].square().mean() / 2
        for v, wanted in zip(self.critics.vs, wanted_v, strict=True):
            yield (_v_of(v, fresh, context) - wanted)[fresh.mask].square().mean() / 2

    def state_dict(self) -> dict[str, Tensor]:
        state = super().state_dict()
        for place, turns in enumerate(self.stored):
            state |= {f"stored/{place}/{k}": v for k, v in turns.episodes.as_tensors().items()}
        return state

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        super().load_state_dict(state)
        self.stored.clear()
        for place in range(len({name.split("/")[0] for name in under("stored/", state)})):
            self.stored.append(Timeline(Episodes.from_tensors(under(f"stored/{place}/", state))))
