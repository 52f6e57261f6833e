"""VinePPO (Kazemnejad et al., 2024, arXiv 2410.01679). Its rule is `functional.vineppo`."""

import math
from dataclasses import replace

import torch
from pydantic import Field

from course.credit.context import Context
from course.credit.method import Method
from course.credit.timeline import Timeline, as_turns
from course.credit.traits import ExtraWork, RunSize
from course.episodes import Episodes, PerToken, TokenMask
from course.functional.gae import whiten
from course.functional.tensors import spread_mask, step_sums, to_tokens
from course.functional.vineppo import vineppo_advantages
from course.losses import LossSettings
from course.plumbing.limits import MAX_TOKENS
from course.plumbing.options import Repeats
from course.policies.prefixes import Prefixes
from course.policies.rollouts import require_restorable
from course.tasks.text import RestorableTask


class VinePPO(Method):
    """Measure the value before each step by rollouts, and take differences."""

    needs = "a task that can be restored"
    loss = LossSettings(average="token")
    never_reads_the_model = True
    only_reports = True
    _moved = 0.0

    rollouts: Repeats = Field(9, description="K, the number from each state")
    step_cap: int | None = Field(
        None,
        ge=0,
        le=MAX_TOKENS,
        description="the most states after the prompt to estimate in one episode",
    )
    spread_cap: bool = Field(
        True,
        description="spread those states evenly, and join the steps between them; if false, take "
        "the first ones, and give later steps no credit, which is biased",
    )
    whiten: bool = Field(True, description="standardise the advantages over the batch")

    def extra_work(self, size: RunSize) -> ExtraWork:
        states = size.lines if self.step_cap is None else min(size.lines, 1 + self.step_cap)
        return ExtraWork(
            sampling=((math.ceil(size.episodes * states) * self.rollouts, size.steps),)
        )

    def prepare(self, context: Context) -> None:
        require_restorable(context.task)

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        advantages, credited = self.estimate(episodes, context)
        self._moved = float((advantages[episodes.mask] != 0).float().mean())
        return whiten(advantages, credited) if self.whiten else advantages

    def estimate(self, episodes: Episodes, context: Context) -> tuple[PerToken, TokenMask]:
        """The advantages, and the tokens up to the cap. Whitening would shift the others' zeros."""
        steps = _steps_to_restart_from(episodes, context)
        estimated = steps.mask.clone()
        if self.step_cap is not None and self.spread_cap:
            estimated &= spread_mask(steps.mask, self.step_cap + 1)
        elif self.step_cap is not None:
            estimated[:, self.step_cap + 1 :] = False

        chosen = steps.scatter(estimated)
        prefixes = Prefixes.before_steps(steps.episodes, chosen)
        rewards = context.rollouts(episodes, prefixes, self.rollouts)  # (prefixes, K)
        places = chosen.long().masked_scatter(chosen, torch.arange(len(prefixes)))
        rewards = rewards[steps.gather(places)]  # (episodes, steps, K)

        advantages = vineppo_advantages(rewards, steps.rewards, steps.mask, estimated=estimated)
        if not self.spread_cap or self.step_cap is None:
            return steps.spread(advantages), steps.spread(estimated.float()).bool()
        # Between two estimated states the changes telescope, so their sum is the whole change.
        joined = estimated.cumsum(dim=1) - 1
        totals = step_sums(advantages, joined, steps.mask)
        return steps.spread(to_tokens(totals, joined, steps.mask)), episodes.mask

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        return {"tokens_with_credit": self._moved}


def _steps_to_restart_from(episodes: Episodes, context: Context) -> Timeline:
    """An environment is restored only between turns. Elsewhere a row is a whole episode."""
    if isinstance(context.task, RestorableTask):
        return Timeline(as_turns(episodes))
    return Timeline(replace(episodes, episode_ids=torch.arange(len(episodes))))
