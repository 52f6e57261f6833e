"""Credit among the members of a team."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Annotated

import torch
from jaxtyping import Float, Int
from pydantic import Field
from torch import Tensor

from course.credit.auxiliary import AuxiliaryModel, WithAuxiliaryModel
from course.credit.context import Context, require_team
from course.credit.further.judged import Judged
from course.credit.further.shapley import Coalitions, exact_shapley
from course.credit.method import Method
from course.credit.timeline import Timeline
from course.episodes import Episodes, PerRow, PerToken
from course.errors import CourseError
from course.functional.groups import centred
from course.functional.grpo import grpo_advantages
from course.losses import LossSettings
from course.plumbing.options import NonNegative, Repeats
from course.policies import TabularPolicy
from course.policies.reward_models import make_prm
from course.rewards.team_critics import ChatCritic, Reader, SimulatedCritic
from course.tasks.team import PASS

# What the methods for teams share: a reward for each role, compared within that role.


PerRole = Float[Tensor, "episodes roles"]


def within_roles(
    rewards: Tensor, roles: Int[Tensor, "..."], group_ids: Int[Tensor, "..."]
) -> Tensor:
    """Standardise each action's reward among the actions of its role on its problem."""
    rewards, roles, group_ids = torch.broadcast_tensors(rewards, roles, group_ids)
    ids = group_ids * (roles.max() + 1) + roles
    return grpo_advantages(rewards.flatten(), ids.flatten()).view(rewards.shape)


def removal_effects(episodes: Episodes, context: Context) -> PerRole:
    """The team's reward, minus its reward when replayed without each role."""
    everyone_but = ~torch.eye(episodes.mask.shape[1], dtype=torch.bool)
    without = torch.stack([context.without(episodes, present) for present in everyone_but], dim=1)
    return episodes.rewards[:, None] - without


class RoleMethod(Method):
    default_task = "team"
    needs = "a team"

    @abstractmethod
    def role_rewards(self, episodes: Episodes, context: Context) -> PerRole: ...

    def prepare(self, context: Context) -> None:
        require_team(self, context)

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        roles = torch.arange(episodes.mask.shape[1])
        return within_roles(
            self.role_rewards(episodes, context), roles, episodes.group_ids[:, None]
        )


# Difference rewards, a classical rule: replay the team without each role.


class DifferenceRewards(RoleMethod):
    """Pay each role the team's reward, minus what the team earns without it."""

    departs = "It is a classical rule. A missing role passes, and each worth is one sampled replay."

    def role_rewards(self, episodes: Episodes, context: Context) -> PerRole:
        return removal_effects(episodes, context)


# Shapley values, a classical rule, with the team's roles as players.


class ShapleyCredit(RoleMethod):
    """Pay each role its Shapley value, from one replay of every coalition."""

    departs = "It is a classical rule. A missing role passes, and each worth is one sampled replay."

    def role_rewards(self, episodes: Episodes, context: Context) -> PerRole:
        def worth(coalitions: Coalitions) -> Tensor:
            each = [
                episodes.rewards if c.all() else context.without(episodes, c) for c in coalitions
            ]
            return torch.stack(each, dim=1)

        return exact_shapley(worth, episodes.mask.shape[1])


# M-GRPO (2025, arXiv 2511.13288), as its code has it.


class MGRPO(RoleMethod):
    """Pay each role 1 if the team was right and 0.1 if not, but 0 without a usable message."""

    departs = (
        "It is mostly about roles that are called a varying number of times, which our team does "
        "not test. A pass counts as an unusable message."
    )

    def role_rewards(self, episodes: Episodes, context: Context) -> PerRole:
        return torch.where(episodes.success, 1.0, 0.1)[:, None] * (episodes.tokens != PASS)


# Dr. MAS (2026, arXiv 2602.08847), as its code has it.


class DrMAS(RoleMethod):
    """Standardise within each role. Where every role acts once, that is GRPO."""

    departs = "Each of our roles acts once, so on `team` this is the same arithmetic as `grpo`."

    def role_rewards(self, episodes: Episodes, context: Context) -> PerRole:
        return episodes.rewards[:, None].expand_as(episodes.mask)


# SHARP (2026, arXiv 2602.08335), from summaries, which do not give the planner's weight.


def sharp_rewards(
    outcomes: Tensor, effects: PerRole, valid: Tensor, planner_weight: float
) -> PerRole:
    """Role 0 is the planner, who earns from the good that its workers did."""
    planner = planner_weight * effects[:, 1:].clamp(min=0).mean(dim=1, keepdim=True)
    return 0.9 * outcomes[:, None] + 0.9 * torch.cat([planner, effects[:, 1:]], dim=1) + 0.1 * valid


class SHARP(RoleMethod):
    """Mix the shared reward with each worker's difference reward. No Shapley value is computed."""

    departs = (
        "Our sources give neither the planner's weight nor how a worker is removed. We use 1, and "
        "a pass. Despite the name, no Shapley value is computed."
    )

    planner_weight: NonNegative = Field(
        1.0, description="of the workers' mean gain, in the planner's reward"
    )

    def role_rewards(self, episodes: Episodes, context: Context) -> PerRole:
        effects, valid = removal_effects(episodes, context), episodes.tokens != PASS
        return sharp_rewards(episodes.rewards, effects, valid, self.planner_weight)


# CCPO (2026, arXiv 2603.21563), which asks what would have happened without the planner.
#
# It follows the first release of its code, with the batch's statistics in place of running ones.


def gated_rewards(joint: PerRow, solo: PerRow) -> tuple[PerRow, PerRow]:
    """CCPO's rewards for the planner and for the others, from outcomes with and without it."""

    def standardised(values: PerRow) -> PerRow:
        return (values - values.mean()) / (values.std(correction=0) + 1e-6)

    gain = joint - solo
    trust = torch.sigmoid(gain.mean() / (gain.std(correction=0) + 1e-6))
    return standardised(gain).tanh(), trust * standardised(joint) + (1 - trust) * standardised(solo)


class CCPO(RoleMethod):
    """Pay the planner for what the team gains over the others answering without it."""

    departs = "This is the first release, with the batch's statistics in place of running ones."

    def role_rewards(self, episodes: Episodes, context: Context) -> PerRole:
        others = torch.arange(episodes.mask.shape[1]) > 0
        planner, rest = gated_rewards(episodes.rewards, context.without(episodes, others, True))
        return torch.where(others, rest[:, None], planner[:, None])


# MAPPA (2026, arXiv 2601.23228), as its code has it, without its KL term.


class MAPPA(Judged):
    """A coach scores each message out of 10. The team's reward is not used at all."""

    departs = "We lack its KL term, and the simulated judge scores only 0 or 10."
    default_task = "team"
    needs = "a team, and a judge"

    def prepare(self, context: Context) -> None:
        require_team(self, context)
        super().prepare(context)

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        scores = (10 * self.chances(Timeline(episodes), context)).round() / 10
        # Standardised over the role's whole batch, with no baseline for each problem.
        return within_roles(scores, torch.arange(scores.shape[1]), torch.tensor(0))


# LLM-MCA (2025, arXiv 2502.16863), from its abstract.


class LLMMCA(Method):
    """A model reads the whole episode, and gives each role a reward in place of the team's."""

    default_task = "team"
    needs = "a team, and a critic"
    departs = (
        "It rests on the abstract. The question is in our own words, and shows one episode at a "
        "time. The agents there are Q-networks. Ours take a policy gradient, on each number minus "
        "its role's mean in the group. The simulated critic sees the task's table of chances."
    )
    loss = LossSettings(average="token")
    only_reports = True

    critic: str | Reader = Field(
        "simulated",
        description='"simulated"; a chat model\'s name or folder; or a function of text',
    )
    critic_error: float = Field(
        0.1, description="the standard deviation of the simulated critic's errors"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        simulated = SimulatedCritic(self.critic_error)
        self._critic = simulated if self.critic == "simulated" else ChatCritic(self.critic)
        self.unreadable = 0

    def prepare(self, context: Context) -> None:
        require_team(self, context)
        self._critic.require_fit(context.task, context.policy)

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        paid, self.unreadable = context.verdicts(self._critic, episodes)
        return torch.stack([centred(own, episodes.group_ids) for own in paid.T], dim=1).float()

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        return {"unreadable_verdicts": self.unreadable}


# QLLM (2025, arXiv 2504.12961): each role learns a Q, and a fixed function mixes them.


Importance = (
    Sequence[Annotated[float, Field(ge=-100, le=100)]] | Callable[[Episodes], Tensor] | None
)


def mixing_weights(importance: Tensor) -> Tensor:
    """The team's Q is the sum of its roles' Q, each times its weight. Equal roles weigh 1."""
    return importance.shape[-1] * importance.softmax(dim=-1)


class QLLM(WithAuxiliaryModel):
    """Fit a fixed mixture of the roles' Q values to the team's reward, and credit each its part."""

    default_task = "team"
    needs = "a team"
    departs = (
        "There a language model writes the mixing function, and here you give it: no model's text "
        "is run. It has the form that the code uses for foraging. The agents there act greedily on "
        "their Q, and ours take a policy gradient on it."
    )
    loss = LossSettings(average="token")

    importance: Importance = Field(
        None,
        description="a logit for each role, such as [1,1,-3]; in Python, also a function from "
        "episodes to (episodes, roles). By default the roles are equal",
    )
    critic_updates: Repeats = Field(1, description="updates of the Q values after each batch")

    def prepare(self, context: Context) -> None:
        require_team(self, context)
        roles = context.task.horizon  # type: ignore[union-attr]
        if isinstance(self.importance, list | tuple) and len(self.importance) != roles:
            raise CourseError(f"This team has {roles} roles. Give importance {roles} numbers.")
        prm = make_prm(context.policy)
        self.auxiliary = AuxiliaryModel(prm, prm.learning_rate)

    def weights(self, episodes: Episodes) -> PerRole:
        given = self.importance(episodes) if callable(self.importance) else self.importance
        logits = torch.as_tensor(0 if given is None else given).float()
        return mixing_weights(logits.expand(episodes.mask.shape))

    @torch.no_grad()
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        assert isinstance(context.policy, TabularPolicy)
        table, chances = self.auxiliary.model.table, context.policy.log_table().exp()
        usual = (chances * table).sum(dim=1)[episodes.states]
        return self.weights(episodes) * (
            context.step_scores(self.auxiliary.model, episodes) - usual
        )

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        # With the group's mean taken off, the tables need learn only what differs among messages.
        targets = centred(episodes.rewards, episodes.group_ids).float()
        for _ in range(self.critic_updates):
            own = context.step_scores(self.auxiliary.model, episodes)
            mixed = (self.weights(episodes) * own).sum(dim=1)
            loss = self.auxiliary.learn((mixed - targets).square().mean())
        return {"value_loss": loss}
