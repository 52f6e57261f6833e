"""Credit from the log-ratios of two policies, which DPO showed to be a reward."""

from typing import Any

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from course.credit.auxiliary import AuxiliaryModel, WithSecondPolicy, learning_rate_for
from course.credit.context import Context, require
from course.credit.episode_level.grpo import GRPO
from course.credit.method import Method
from course.credit.timeline import (
    PerEpisodeStep,
    StepMask,
    Timeline,
    over_steps,
    steps_of,
    tokens_of,
)
from course.episodes import Episodes, PerEpisode, PerToken
from course.functional.gae import returns_to_go, whiten
from course.functional.groups import beats, centred, group_sizes, group_sum
from course.functional.losses import ranking_loss
from course.functional.rloo import rloo_advantages
from course.losses import LossSettings
from course.plumbing.options import NonNegative, Positive
from course.policies import FoggyPolicy, LanguagePolicy, TablePolicy
from course.policies.rollouts import with_hints
from course.tasks import TextTask

# DPO on a group's won and lost episodes.
#
# "From r to Q*" (Rafailov et al., 2024, arXiv 2404.12358) shows what credit such a policy holds.


def implicit_credit(logprobs: Tensor, reference_logprobs: Tensor, beta: float) -> Tensor:
    """At DPO's optimum, each token's advantage under the best KL-penalised policy."""
    return beta * (logprobs - reference_logprobs)


def pair_weights(rewards: PerEpisode, implicit: PerEpisode, group_ids: Tensor) -> Tensor:
    """For each winner and loser, how wrong the implicit rewards still are. A mean over pairs."""
    wins = beats(rewards, group_ids)
    return torch.sigmoid(implicit - implicit[:, None]) * wins * len(wins) / wins.sum().clamp(min=1)


class DPO(Method):
    """Train on won and lost pairs by DPO, whose gradient is broadcast credit."""

    departs = "It is meant for fixed pairs, and ours pairs each fresh group's winners and losers."
    loss = LossSettings(average="constant")

    dpo_beta: Positive = Field(0.1, description="the scale of the implicit rewards")

    def weights(self, episodes: Episodes, context: Context) -> Tensor:
        reference = context.score(episodes, reference=True)
        rows = implicit_credit(episodes.logprobs, reference, self.dpo_beta).sum(dim=1)
        parts = episodes.returns, group_sum(rows, episodes.episode_ids), episodes.group_ids
        return self.dpo_beta * pair_weights(*map(episodes.per_episode, parts))

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        weights = self.weights(episodes, context)
        return episodes.broadcast(weights.sum(dim=1) - weights.sum(dim=0))


# T-REG (2024, arXiv 2412.02685), from summaries.


HINTS = ("Give a careful and correct reply.", "Give a careless and incorrect reply.")


def contrast_rewards(if_better: Tensor, if_worse: Tensor) -> Tensor:
    """T-REG's reward for a token, from its log-probabilities under the two hints."""
    return torch.sigmoid(if_better - if_worse) - 0.5


class TREG(DPO):
    """DPO, plus a push on the tokens that a request for a better completion makes likelier."""

    departs = (
        "It is meant for fixed pairs, and ours pairs each fresh group's winners and losers. The "
        "two requests are in our own words."
    )
    default_task = "word_problems"
    needs = "a chat model"
    rewrites_prompts = True

    alpha: NonNegative = Field(0.25, description="the weight of that push")

    def prepare(self, context: Context) -> None:
        reads = getattr(context.policy, "reads_english", False)
        need = "a model that understands a request for a better reply"
        require(self, reads, need, "Use a pretrained chat model, with --model")

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        task, policy, weights = context.task, context.policy, self.weights(episodes, context)
        assert isinstance(task, TextTask) and isinstance(policy, LanguagePolicy)
        better, worse = (
            context.score(
                with_hints(task, policy, episodes, [hint] * len(episodes)), reference=True
            )
            for hint in HINTS
        )
        won, lost = (episodes.broadcast(weights.sum(dim=axis)) for axis in (1, 0))
        return won - lost + self.alpha * (won + lost) * contrast_rewards(better, worse)


# iStar (2025, arXiv 2509.19199), as its code means to have it.


def two_level_advantages(
    rewards: PerEpisode,
    step_rewards: PerEpisodeStep,
    mask: StepMask,
    group_ids: Tensor,
    alpha: float,
) -> PerEpisodeStep:
    """The episode's leave-one-out advantage, plus alpha times the step's among all its group's."""
    scaled = step_rewards / step_rewards[mask].abs().max().clamp(min=1e-6)
    among_steps = over_steps(centred, scaled, mask, group_ids)
    return (rloo_advantages(rewards, group_ids)[:, None] + alpha * among_steps) * mask


class IStar(WithSecondPolicy):
    """Train a second policy by DPO on outcomes, and use its log-ratios as rewards for steps."""

    departs = (
        "As its description says, we compare a step with all its group's steps, and train the "
        "second policy. The released code appears to do neither."
    )
    loss = LossSettings(average="token")

    alpha: NonNegative = Field(1.0, description="the weight of the step's advantage")
    dpo_beta: Positive = Field(
        0.05, description="the scale of the second policy's implicit rewards"
    )

    def step_rewards(self, steps: Timeline, context: Context) -> PerEpisodeStep:
        logprobs = context.read(self.auxiliary.model.logprobs, steps.episodes)
        ratios = steps.totals(logprobs - steps.episodes.logprobs)
        # Until the two part ways this is only rounding, which the scaling would magnify.
        return self.dpo_beta * (ratios - ratios.detach() * (ratios.abs().max() < 1e-3))

    @torch.no_grad()
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        steps = steps_of(episodes, context.task)
        rewards = self.step_rewards(steps, context)
        return steps.spread(
            two_level_advantages(steps.returns, rewards, steps.mask, steps.group_ids, self.alpha)
        )

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        steps = steps_of(episodes, context.task)
        scores = self.step_rewards(steps, context).sum(dim=1) / steps.mask.sum(dim=1)
        loss = ranking_loss(scores, beats(steps.returns, steps.group_ids))
        return {"ranking_loss": self.auxiliary.learn(loss)}


# ITPO (2026, arXiv 2603.23550), after its code.
#
# There the second policy learns from a batch before it scores it, and here afterwards. Its script
# sets `ratio_weight` to 0.01, and adds a penalty on length that we leave out.


def shared_out(
    rewards: PerEpisode, scores: PerEpisodeStep, lengths: PerEpisodeStep, temperature: float
) -> PerEpisodeStep:
    """Divide each outcome among its turns, by a softmax of their mean token scores."""
    logits = scores / lengths.clamp(min=1) * lengths[lengths > 0].mean() / temperature
    return rewards[:, None] * logits.masked_fill(lengths == 0, -torch.inf).softmax(dim=1)


class ITPO(WithSecondPolicy):
    """Fit a second policy's summed log-ratios to the outcome, and share the reward by them."""

    departs = (
        "There the second policy learns from a batch before it scores that batch. Ours learns "
        "afterwards, with five times the weight on the log-ratios and no penalty on length."
    )
    default_task = "text_world"
    loss = LossSettings(average="token")

    normalised: bool = Field(
        True,
        description="divide the outcome among the turns; if false, the log-ratios are the rewards",
    )
    temperature: Positive = Field(0.4, description="of the softmax that divides it")
    ratio_weight: Positive = Field(
        0.05, description="the scale of the log-ratios in the second policy's loss"
    )

    def log_ratios(self, episodes: Episodes, context: Context) -> PerToken:
        own = context.read(self.auxiliary.model.logprobs, episodes)
        return own - context.score(episodes, reference=True)

    @torch.no_grad()
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        turns, ratios = steps_of(episodes, context.task), self.log_ratios(episodes, context)
        largest = returns_to_go(tokens_of(episodes).totals(ratios)).abs().max()
        rewards = (
            turns.totals(ratios) / largest * (largest > 1e-3) if largest else 0 * turns.lengths
        )
        if self.normalised:
            rewards = shared_out(turns.returns, rewards, turns.lengths, self.temperature)
        size = group_sizes(turns.group_ids)[:, None]
        total = group_sum(rewards.sum(dim=1) / turns.mask.sum(dim=1), turns.group_ids)[:, None]
        compared = (size * rewards - total) / (size - 1).clamp(min=1) * turns.mask
        return whiten(turns.spread(returns_to_go(compared)), episodes.mask)

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        turns = steps_of(episodes, context.task)
        logits = self.ratio_weight * turns.totals(self.log_ratios(episodes, context)).sum(dim=1)
        loss = F.binary_cross_entropy_with_logits(
            logits, episodes.per_episode(episodes.success).float()
        )
        return {"outcome_loss": self.auxiliary.learn(loss)}


# SPRO (2025, arXiv 2507.01551), from summaries.


def against_position(values: PerEpisodeStep, mask: StepMask, group_ids: Tensor) -> PerEpisodeStep:
    """Each entry minus its group's mean at that position, among the episodes that reach it."""
    together = (group_ids[:, None] == group_ids).float()
    return (values - together @ (values * mask) / (together @ mask.float()).clamp(min=1)) * mask


class SPRO(GRPO):
    """GRPO, plus how far the log-ratios so far exceed those of the group."""

    departs = (
        "We found no default weight, so that is our choice. Once every completion is right, only "
        "the log-ratios are left, and they feed on themselves. So its default run stops early."
    )

    ratio_weight: NonNegative = Field(0.05, description="the weight of that lead")

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        line = tokens_of(episodes)
        ratios = episodes.logprobs - context.score(episodes, reference=True)
        so_far = self.ratio_weight * line.totals(ratios).cumsum(dim=1)
        leads = against_position(so_far, line.mask, line.group_ids)
        return super().credit(episodes, context) + line.spread(leads)


# PRL (2026, arXiv 2601.10201), as its code has it.


class PRL(GRPO):
    """GRPO, minus the log-ratios still to come at the end of each step."""

    departs = (
        "We know of no departure from the code's rule. Until the policy moves from its reference, "
        "it is GRPO."
    )

    eta: Positive = Field(100.0, description="what the log-ratios are divided by")

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        steps = steps_of(episodes, context.task)
        ratios = episodes.logprobs - context.score(episodes, reference=True)
        own_last = steps.totals(ratios * steps.on_last_tokens(steps.mask.float()))
        later = returns_to_go(steps.totals(ratios)) - steps.totals(ratios)
        return super().credit(episodes, context) - steps.spread(own_last + later) / self.eta


# SWEET-RL (2025, arXiv 2503.15478): its critic and scores as its code has them.


class SweetRL(WithSecondPolicy):
    """Score each turn with a second policy that sees what is hidden, trained by DPO on outcomes."""

    departs = (
        "The paper ranks sampled candidates for each turn, and trains on the ranking by DPO. We "
        "centre the scores within a group, and use them as advantages. Its critic is fitted "
        "beforehand, and ours as it goes."
    )
    default_task = "search"
    loss = LossSettings(average="token")
    rewrites_prompts = True

    dpo_beta: Positive = Field(0.1, description="the scale of the second policy's implicit rewards")

    def prepare(self, context: Context) -> None:
        policy = context.policy
        task: Any = context.task
        if isinstance(policy, FoggyPolicy):
            critic = TablePolicy(task, policy.get_buffer("reference_table"))
            self.auxiliary = AuxiliaryModel(critic, learning_rate_for(policy))
        else:
            super().prepare(context)

    def log_ratios(self, episodes: Episodes, context: Context) -> PerToken:
        informed = context.read(self.auxiliary.model.logprobs, context.privileged(episodes))
        return informed - context.score(episodes, reference=True)

    @torch.no_grad()
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        turns = steps_of(episodes, context.task)
        scores = turns.means(self.log_ratios(episodes, context))
        return turns.spread(over_steps(centred, scores, turns.mask, turns.group_ids))

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        turns = steps_of(episodes, context.task)
        means = turns.totals(self.log_ratios(episodes, context)).sum(1) / turns.lengths.sum(1)
        loss = ranking_loss(self.dpo_beta * means, beats(turns.returns, turns.group_ids))
        return {"ranking_loss": self.auxiliary.learn(loss)}
