"""POAD (2024, arXiv 2405.15821), as its code has it."""

from typing import Any

import torch
import torch.nn.functional as F

from course.credit.context import Context
from course.credit.timeline import Along, StepMask, steps_of, tokens_of
from course.credit.token_level.ppo import PPO
from course.episodes import Episodes, PerToken


def uneven_gae(
    rewards: Along, values: Along, discounts: Along, mask: StepMask, lam: float
) -> Along:
    """GAE with a discount of its own after each entry."""
    errors = (rewards + discounts * F.pad(values[:, 1:], (0, 1)) - values) * mask
    for t in reversed(range(errors.shape[1] - 1)):
        errors[:, t] += discounts[:, t] * lam * errors[:, t + 1]
    return errors


class POAD(PPO):
    """PPO on tokens, with a discount between actions and none inside one."""

    departs = "Only the discount is POAD's. The critic and its training are those of our PPO."
    default_task = "text_world"

    def __init__(self, lam: float = 0.95, gamma: float = 0.95, **options: Any) -> None:
        super().__init__(lam=lam, gamma=gamma, **options)

    def estimate(self, episodes: Episodes, values: PerToken, context: Context) -> PerToken:
        line, actions = tokens_of(episodes), steps_of(episodes, context.task)
        ends_action = line.totals(actions.on_last_tokens(actions.mask.float())) > 0
        discounts = torch.where(ends_action, self.gamma, 1.0)
        return line.spread(
            uneven_gae(line.rewards, line.totals(values), discounts, line.mask, self.lam)
        )
