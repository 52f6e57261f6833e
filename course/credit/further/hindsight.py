"""Credit from the policy's own opinion of a turn, given the outcome or the answer."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from course.credit.context import Context, require
from course.credit.episode_level.grpo import GRPO
from course.credit.further.implicit_rewards import against_position
from course.credit.method import Method
from course.credit.timeline import PerEpisodeStep, StepMask, Timeline, over_steps, steps_of
from course.episodes import Episodes, PerEpisode, PerToken
from course.functional.gae import returns_to_go
from course.functional.groups import centred, group_sizes, group_sum
from course.functional.grpo import grpo_advantages
from course.plumbing.options import NonNegative, Share
from course.policies import LanguagePolicy, Prefixes, TabularPolicy
from course.policies.rollouts import with_hints
from course.tasks import SearchTask, SingleTurnTask, TextTask

# HCAPO (2026, arXiv 2603.08754), from summaries and reimplementations.


TEMPERATURE, CLIP = 5.0, (0.8, 1.2)


def hindsight_values(
    mean_logprobs: PerEpisodeStep, rewards: PerEpisode, mask: StepMask, gamma: float
) -> PerEpisodeStep:
    """The discounted outcome, times how apt each turn looks once the ending is known."""
    likely, turns = (mean_logprobs / TEMPERATURE).exp() * mask, mask.sum(dim=1, keepdim=True)
    ratios = (likely * turns / likely.sum(dim=1, keepdim=True)).clamp(*CLIP)
    still_to_go = (turns - 1 - torch.arange(mask.shape[1])).clamp(min=0)
    return ratios * gamma**still_to_go * rewards[:, None] * mask


class HCAPO(GRPO):
    """GRPO, plus a term for each turn from the policy's opinion of it in hindsight."""

    departs = (
        "Our hint is the observation before the last action, without the outcome, and we lack the "
        "optional smoothing. The tiny agent cannot read such a hint."
    )
    default_task = "text_world"
    needs = "turns in text"
    rewrites_prompts = True

    gamma: Share = Field(0.95, description="the discount for each turn")
    omega: NonNegative = Field(1.0, description="the weight of that term")

    def prepare(self, context: Context) -> None:
        is_met = isinstance(context.task, TextTask) and not isinstance(context.task, SingleTurnTask)
        require(self, is_met, "a last observation to put in earlier prompts", "Use text_world")

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        task, policy, turns = context.task, context.policy, steps_of(episodes, context.task)
        assert isinstance(task, TextTask) and isinstance(policy, LanguagePolicy)
        ids, label = episodes.episode_ids.tolist(), "In the end: " * policy.reads_english
        last = dict(zip(ids, episodes.observations or (), strict=True))
        endings = [label + task.latest_observation(last[i]) for i in ids]
        knowing = turns.means(context.score(with_hints(task, policy, episodes, endings)))
        values = hindsight_values(knowing, turns.returns, turns.mask, self.gamma)
        terms = over_steps(grpo_advantages, values, turns.mask, turns.group_ids)
        won = episodes.per_episode(episodes.success)[:, None]
        terms = torch.where(won, terms.clamp(min=0), terms)
        return super().credit(episodes, context) + self.omega * turns.spread(terms)


# IGPO (2025, arXiv 2510.14967), as its code has it.


def information_gains(
    chances: PerEpisodeStep, rewards: PerEpisode, mask: StepMask
) -> PerEpisodeStep:
    """`chances` is of the right answer, before each turn. The last turn earns the outcome."""
    is_last = mask.cumsum(dim=1) == mask.sum(dim=1, keepdim=True)
    gains = chances.diff(append=chances[:, -1:])
    return torch.where(is_last, rewards[:, None], gains) * mask


def z_scores(values: PerEpisode, group_ids: Tensor) -> PerEpisode:
    """The code divides by the deviation without Bessel's correction."""
    deviations, sizes = centred(values, group_ids), group_sizes(group_ids)
    stds = (group_sum(deviations**2, group_ids) / sizes + 1e-8).sqrt()
    return deviations / torch.where(sizes > 1, stds + 1e-6, torch.inf)


def standardised_returns(
    rewards: PerEpisodeStep, mask: StepMask, group_ids: Tensor, separate: bool
) -> PerEpisodeStep:
    """Standardise a group's rewards, and then sum each episode's from every turn to its end."""
    is_last = mask & (mask.cumsum(dim=1) == mask.sum(dim=1, keepdim=True))
    pools = (is_last, mask & ~is_last) if separate else (mask,)
    scores = [over_steps(z_scores, rewards, pool, group_ids) for pool in pools if pool.any()]
    return returns_to_go(torch.stack(scores).sum(dim=0))


class IGPO(Method):
    """Reward each turn with the rise in the policy's own chance of the right answer."""

    default_task = "search"
    needs = "a known answer"
    departs = (
        "The code's default is `joint`. It leaves out a gain of exactly zero, which a language "
        "model never has and our table often does. We count those."
    )

    standardise: Literal["separate", "joint", "never"] = Field(
        "separate",
        description='the gains "separate" from the outcomes, or "joint" with them, before they are '
        'summed; or "never", and subtract the group\'s mean return at each turn',
    )

    def prepare(self, context: Context) -> None:
        is_met = isinstance(context.task, SearchTask | SingleTurnTask)
        require(self, is_met, "a known final answer", "Use search, or a task of one turn")

    @torch.no_grad()
    def answer_chances(self, turns: Timeline, context: Context) -> PerEpisodeStep:
        """The geometric mean of the answer's token probabilities, if it had to be given now."""
        task, policy, episodes = context.task, context.policy, turns.episodes
        if isinstance(task, SearchTask):
            assert isinstance(policy, TabularPolicy) and episodes.problems
            secrets = task.secrets[torch.tensor(episodes.problems)][:, None]
            table = policy.log_table().exp()
            return turns.gather(
                context.read(lambda e: table[task.asked_now[e.states], secrets], episodes)
            )
        assert isinstance(task, SingleTurnTask) and isinstance(policy, LanguagePolicy)
        prefixes, problems = Prefixes.before_steps(episodes), episodes.problems or ()
        known = [task.references(problems[row])[0] for row in prefixes.rows.tolist()]
        parts = [(policy.encode(each.cue), policy.encode(each.answer)) for each in known]
        logprobs = context.score_continuations(episodes, prefixes, [a + b for a, b in parts])
        means = [
            row[len(a) : len(a + b)].mean() for row, (a, b) in zip(logprobs, parts, strict=True)
        ]
        real = episodes.step_lengths > 0
        return turns.gather(torch.zeros(real.shape).masked_scatter(real, torch.stack(means).exp()))

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        turns = steps_of(episodes, context.task)
        gains = information_gains(self.answer_chances(turns, context), turns.returns, turns.mask)
        if self.standardise == "never":
            return turns.spread(against_position(returns_to_go(gains), turns.mask, turns.group_ids))
        apart = self.standardise == "separate"
        return turns.spread(standardised_returns(gains, turns.mask, turns.group_ids, apart))
