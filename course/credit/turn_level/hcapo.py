"""HCAPO (2026, arXiv 2603.08754), from summaries and reimplementations."""

from typing import Any

import torch

from course.credit.context import Context
from course.credit.episode_level.grpo import GRPO, grpo_advantages
from course.credit.groups import PerEpisode, over_steps
from course.credit.needs import require
from course.credit.timeline import Along, StepMask, steps_of
from course.episodes import Episodes, PerToken
from course.errors import require_number
from course.policies import LanguagePolicy
from course.policies.alternatives import with_hints
from course.tasks import SingleTurnTask, TextTask

TEMPERATURE, CLIP = 5.0, (0.8, 1.2)


def hindsight_values(
    mean_logprobs: Along, rewards: PerEpisode, mask: StepMask, gamma: float
) -> Along:
    """The discounted outcome, times how apt each turn looks once the ending is known."""
    likely, turns = (mean_logprobs / TEMPERATURE).exp() * mask, mask.sum(dim=1, keepdim=True)
    ratios = (likely * turns / likely.sum(dim=1, keepdim=True)).clamp(*CLIP)
    still_to_go = (turns - 1 - torch.arange(mask.shape[1])).clamp(min=0)
    return ratios * gamma**still_to_go * rewards[:, None] * mask


class HCAPO(GRPO):
    """GRPO, plus a term for each turn from the policy's opinion of it in hindsight.

    gamma  the discount for each turn
    omega  the weight of that term
    """

    departs = (
        "Our hint is the observation before the last action, without the outcome, and we lack the "
        "optional smoothing. The tiny agent cannot read such a hint."
    )
    default_task = "text_world"
    needs = "turns in text"
    rewrites_prompts = True

    def __init__(self, gamma: float = 0.95, omega: float = 1.0, **loss_options: Any) -> None:
        super().__init__(**loss_options)
        require_number("gamma", gamma, 0, 1)
        require_number("omega", omega, 0)
        self.gamma, self.omega = gamma, omega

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
