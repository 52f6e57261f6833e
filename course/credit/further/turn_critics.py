"""Credit from a learned model of an agent's turns."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from course.credit.auxiliary import AuxiliaryModel, WithAuxiliaryModel
from course.credit.context import Context, require, require_one_row, require_text
from course.credit.ppo import PPO
from course.credit.timeline import (
    PerEpisodeStep,
    StepMask,
    Timeline,
    over_steps,
    steps_of,
    tokens_of,
)
from course.credit.traits import ExtraWork, RunSize
from course.episodes import Episodes, PerToken, TokenMask
from course.functional.gae import gae
from course.functional.groups import centred
from course.losses import LossSettings
from course.plumbing.optimizers import descend, under
from course.plumbing.options import Repeats, Share, Steps
from course.policies import Critic, make_critic
from course.policies.language import LanguagePolicy
from course.policies.reward_models import PRM, make_prm
from course.policies.teachers import table_expert
from course.tasks import SearchTask
from course.tasks.tabular import TabularTask
from course.tasks.text import SingleTurnTask

# Turn-PPO (2025, arXiv 2512.17008), from summaries.


class TurnPPO(PPO):
    """PPO in which a whole turn is one action, with one value and one advantage."""

    departs = (
        "It clips one ratio for a whole turn. Ours does so only with `ratio=reply`, which matters "
        "from the second update on a batch."
    )
    default_task = "text_world"

    lam = 0.9
    gamma = 0.99

    def estimate(self, episodes: Episodes, values: PerToken, context: Context) -> PerToken:
        turns = steps_of(episodes, context.task)
        before = turns.at_starts(values)
        return turns.spread(gae(turns.rewards, before, turns.mask, self.gamma, self.lam))

    def supervised(self, episodes: Episodes, context: Context) -> TokenMask:
        cut = steps_of(episodes, context.task).episodes
        return episodes.mask & (cut.spread(cut.step_starts) == torch.arange(cut.mask.shape[1]))


# SORL (Li et al., 2025, arXiv 2511.20718), from its abstract and summaries.


class SORL(PPO):
    """PPO with one clipped ratio for each turn: the geometric mean of its tokens' ratios."""

    default_task = "text_world"
    needs = "turns in text"
    departs = (
        "It rests on the part on which all accounts agree. The paper also damps an update when "
        "clipping has distorted it, by a rule that we could not find. With one update on each "
        "batch, ours is PPO."
    )
    loss = LossSettings(average="token", ratio="reply")

    def prepare(self, context: Context) -> None:
        require_text(self, context, "turns of several tokens")
        super().prepare(context)


# POAD (2024, arXiv 2405.15821), as its code has it.


def uneven_gae(
    rewards: PerEpisodeStep,
    values: PerEpisodeStep,
    discounts: PerEpisodeStep,
    mask: StepMask,
    lam: float,
) -> PerEpisodeStep:
    """GAE with a discount of its own after each entry."""
    errors = (rewards + discounts * F.pad(values[:, 1:], (0, 1)) - values) * mask
    for t in reversed(range(errors.shape[1] - 1)):
        errors[:, t] += discounts[:, t] * lam * errors[:, t + 1]
    return errors


class POAD(PPO):
    """PPO on tokens, with a discount between actions and none inside one."""

    departs = "Only the discount is POAD's. The critic and its training are those of our PPO."
    default_task = "text_world"

    lam = 0.95
    gamma = 0.95

    def estimate(self, episodes: Episodes, values: PerToken, context: Context) -> PerToken:
        line, actions = tokens_of(episodes), steps_of(episodes, context.task)
        ends_action = line.totals(actions.on_last_tokens(actions.mask.float())) > 0
        discounts = torch.where(ends_action, self.gamma, 1.0)
        return line.spread(
            uneven_gae(line.rewards, line.totals(values), discounts, line.mask, self.lam)
        )


# ArCHer (2024, arXiv 2402.19446), after its code.


POLYAK = 0.1  # How far the target networks move towards the learning ones after each update.


def cautious_advantages(q: Tensor, v: Tensor) -> Tensor:
    """The twins are along the first axis. The lower estimate of each is used."""
    return q.amin(dim=0) - v.amin(dim=0)


def q_targets(rewards: PerEpisodeStep, values: Tensor, gamma: float) -> Tensor:
    """The reward plus the next turn's value. `values` is zero on padding."""
    return rewards + gamma * F.pad(values[..., 1:], (0, 1))


def _q_of(prm: PRM, turns: Timeline, context: Context) -> PerEpisodeStep:
    return turns.gather(context.step_scores(prm, turns.episodes))


def _v_of(critic: Critic, turns: Timeline, context: Context) -> PerEpisodeStep:
    return turns.at_starts(context.values(critic, turns.episodes))


class _Critics(nn.Module):
    def __init__(self, context: Context, seed: int) -> None:
        super().__init__()
        self.qs: Any = nn.ModuleList(make_prm(context.policy, seed + i) for i in range(2))
        self.vs: Any = nn.ModuleList(make_critic(context.policy) for _ in range(2))

    def q(self, turns: Timeline, context: Context) -> Tensor:
        return torch.stack([_q_of(q, turns, context) for q in self.qs])

    def v(self, turns: Timeline, context: Context) -> Tensor:
        return torch.stack([_v_of(v, turns, context) for v in self.vs])


class ArCHer(WithAuxiliaryModel):
    """Learn Q and V for turns by TD, from old batches too, and credit their difference."""

    default_task = "fork_chain"  # In text, its four critics make a step very slow.
    departs = (
        "There the actor and V learn from fresh actions in stored states. Here both use the newest "
        "batch, and only Q learns from old ones. On a table the twins stay equal, and both are "
        "still billed."
    )
    loss = LossSettings(average="constant")

    gamma: Share = Field(0.95, description="the discount for each turn")
    memory: Repeats = Field(32, description="how many batches are kept for Q to learn from")
    critic_updates: Repeats = Field(
        16,
        description="updates of the critics after each batch. The code takes 50 to the actor's 3",
    )
    critic_warmup: Steps = Field(20, description="batches in which only the critics learn")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.idle_steps = self.critic_warmup
        self.stored = deque[Timeline](maxlen=self.memory)

    def extra_work(self, size: RunSize) -> ExtraWork:
        # Four critics. Their four targets are weights alone, and add up to one more.
        return ExtraWork(adapters=5, critic_rows=size.rows)

    def prepare(self, context: Context) -> None:
        seed = context.rng.getrandbits(30)
        self.critics, self.targets = _Critics(context, seed), _Critics(context, seed)
        # The targets are only ever read without a gradient. They are here to be saved.
        both = nn.ModuleList([self.critics, self.targets])
        self.auxiliary = AuxiliaryModel(both, self.critics.qs[0].learning_rate)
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
            loss = descend(self.auxiliary.optimizer, self._losses(old, fresh, context))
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


# StepAgent (2024, arXiv 2411.03817), from its abstract.


def discriminator_loss(of_expert: Tensor, of_agent: Tensor) -> Tensor:
    """Cross-entropy, for logits that a step is the expert's."""
    return -F.logsigmoid(of_expert).mean() - F.logsigmoid(-of_agent).mean()


class StepAgent(WithAuxiliaryModel):
    """Learn to tell an expert's steps from the agent's, and credit those that pass for expert."""

    needs = "one row, and an expert"
    departs = (
        "It rests on the abstract alone, which names inverse RL on each step and gives no "
        "equation. The discriminator and its loss are the usual ones of adversarial imitation, "
        "and the centring is ours. Its other variant, with an implicit reward, is not built. "
        "In text the expert is the reference solution, whose wording gets credit too, and "
        "which a policy can imitate without being right. So its default task is a table."
    )
    default_task = "fork_chain"
    loss = LossSettings(average="token")
    rewrites_prompts = True

    def extra_work(self, size: RunSize) -> ExtraWork:
        return ExtraWork(adapters=1, critic_rows=2 * size.rows, passes=6)

    def prepare(self, context: Context) -> None:
        require_one_row(self, context, "an expert's episode on each problem")
        is_met = not isinstance(context.task, SearchTask)
        require(self, is_met, "an expert who sees no more than the agent", "Use another task")
        prm = make_prm(context.policy, context.rng.getrandbits(31))
        self.auxiliary = AuxiliaryModel(prm, prm.learning_rate)

    def logits(self, steps: Timeline, context: Context) -> PerEpisodeStep:
        return steps.gather(context.step_scores(self.auxiliary.model, steps.episodes))

    @torch.no_grad()
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        steps = steps_of(episodes, context.task)
        rewards = self.logits(steps, context)
        return steps.spread(over_steps(centred, rewards, steps.mask, steps.group_ids))

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        both = (steps_of(e, context.task) for e in (demonstrations(episodes, context), episodes))
        loss = discriminator_loss(*(self.logits(steps, context)[steps.mask] for steps in both))
        return {"discriminator_loss": self.auxiliary.learn(loss)}


def demonstrations(episodes: Episodes, context: Context) -> Episodes:
    """An expert's episode on the problem of each row."""
    task = context.task
    policy = context.policy
    problems = episodes.problems or ()
    if isinstance(task, TabularTask):
        seed = context.rng.getrandbits(63)
        shown = context.expert(lambda real: table_expert(real, 20).play(real, problems, 1, seed))
        context.cost.generated_tokens += int(shown.mask.sum())
        return shown
    assert isinstance(task, SingleTurnTask) and isinstance(policy, LanguagePolicy)
    end = policy.tokenizer.eos_token_id
    return context.rewritten(episodes, [[*policy.encode(task.solution(p)), end] for p in problems])
