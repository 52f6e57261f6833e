"""PURE (2025, arXiv 2504.15275), as the verl branch of its code has it."""

from typing import Any

import torch

from course.credit.advantages import returns_to_go, whiten
from course.credit.companions import Judged
from course.credit.context import Context
from course.credit.episode_level.rloo import rloo_advantages
from course.credit.timeline import Along, StepMask, Timeline, steps_of
from course.episodes import Episodes, PerToken
from course.errors import one_of, require_number
from course.losses import LossSettings


def min_form(scores: Along, mask: StepMask, temperature: float) -> Along:
    """Rewards whose sum is close to the worst step's score."""
    return scores * (-scores / temperature).masked_fill(~mask, -torch.inf).softmax(dim=1)


class PURE(Judged):
    """Add to the outcome the judge's score for the worst step, and not the sum over steps.

    combine      the steps' scores by their "min" or their "sum"
    temperature  of the soft minimum
    """

    departs = "The paper has a trained process model with graded scores, where we have a judge."
    loss = LossSettings(average="token")

    def __init__(self, combine: str = "min", temperature: float = 0.1, **options: Any) -> None:
        super().__init__(**options)
        require_number("temperature", temperature, 1e-6)
        self.combine, self.temperature = one_of("combine", combine, ("min", "sum")), temperature

    def process_rewards(self, steps: Timeline, context: Context) -> Along:
        scores = (2 * self.chances(steps, context) - 1) * steps.mask
        return min_form(scores, steps.mask, self.temperature) if self.combine == "min" else scores

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        steps = steps_of(episodes, context.task)
        returns = returns_to_go(self.process_rewards(steps, context) + steps.rewards)
        # The baseline is the others' mean return at a token, with padding counted as zero.
        means = (returns * steps.lengths).sum(dim=1) / steps.lengths.sum(dim=1).max()
        baseline = means - rloo_advantages(means, steps.group_ids)
        return whiten(steps.spread(returns - baseline[:, None]), episodes.mask)
