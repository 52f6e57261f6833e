"""VinePPO (Kazemnejad et al., 2024, arXiv 2410.01679): values from rollouts, with no critic."""

from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Bool
from torch import Tensor

from course.credit.advantages import td_errors, whiten
from course.credit.context import Context
from course.credit.extra_work import ExtraWork, RunSize
from course.credit.method import Method
from course.credit.timeline import Timeline, as_turns
from course.episodes import Episodes, PerStep, PerToken, TokenMask
from course.errors import require_flag, require_whole
from course.losses import LossSettings
from course.plumbing.limits import MOST_REPEATS, MOST_TOKENS
from course.policies import Prefixes
from course.policies.rollouts import require_restorable
from course.tasks import RestorableTask

STEPS_IN_A_REPLY = 8  # Assumed in an estimate of the cost, where there is no cap.


def rollout_values(
    rollout_rewards: Tensor, estimated: Bool[Tensor, "rows steps"], step_rewards: PerStep
) -> PerStep:
    """The value before each step: the mean of its rollouts, one row of them for each estimate.

    A state that has none takes the reward that its own episode went on to earn.
    """
    own = step_rewards.flip(1).cumsum(dim=1).flip(1)
    return own.masked_scatter(estimated, rollout_rewards.mean(dim=1).to(own.dtype))


def advantage_variance(values: Tensor, rollouts: int) -> Tensor:
    """The rollouts' variance in each step's advantage, given true values and rewards of 0 or 1."""
    each = values * (1 - values) / rollouts
    return each + F.pad(each[..., 1:], (0, 1))


class VinePPO(Method):
    """Measure the value before each step by rollouts, and take differences.

    rollouts  K, the number from each state
    step_cap  estimate only this many steps after the prompt; later steps get no credit
    whiten    standardise the advantages over the batch
    """

    needs = "a task that can be restored"
    loss = LossSettings(average="token")
    never_reads_the_model = True
    # Rollouts make each step slow. It compares no episodes, so its small batch favours problems.
    tiny_settings = {"steps": 110, "prompts": 4, "group_size": 2, "learning_rate": 0.006}
    pretrained_settings = {"steps": 30, "group_size": 4}
    pretrained_options = {"rollouts": 4, "step_cap": 8}

    def __init__(
        self,
        rollouts: int = 9,
        step_cap: int | None = None,
        whiten: bool = True,
        **loss_options: Any,
    ) -> None:
        super().__init__(**loss_options)
        require_whole("rollouts, the paper's K,", rollouts, 1, MOST_REPEATS)
        if step_cap is not None:
            require_whole("step_cap", step_cap, 0, MOST_TOKENS)
        require_flag("whiten", whiten)
        self.rollouts, self.step_cap, self.whiten = rollouts, step_cap, whiten

    def extra_work(self, size: RunSize) -> ExtraWork:
        states = 1 + (STEPS_IN_A_REPLY if self.step_cap is None else self.step_cap)
        return ExtraWork(sampling=((size.episodes * states * self.rollouts, size.steps),))

    def prepare(self, context: Context) -> None:
        require_restorable(context.task)

    def values(self, episodes: Episodes, context: Context) -> PerStep:
        timeline = _timeline(episodes, context)
        estimated = self._estimated(timeline)
        chosen = timeline.scatter(estimated)
        prefixes = Prefixes.before_steps(timeline.episodes, chosen)
        rewards = context.rollouts(episodes, prefixes, self.rollouts)
        places = chosen.long().masked_scatter(chosen, torch.arange(len(prefixes)))
        in_order = rewards[timeline.gather(places)[estimated]]
        return timeline.scatter(rollout_values(in_order, estimated, timeline.rewards))

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        timeline = _timeline(episodes, context)
        values = timeline.gather(self.values(episodes, context))
        # Every token gets its step's whole advantage, however long the step is.
        advantages = timeline.spread(td_errors(timeline.rewards, values, timeline.mask))
        if not self.whiten:
            return advantages
        return whiten(advantages, self.credited(episodes, context))

    def credited(self, episodes: Episodes, context: Context) -> TokenMask:
        """The tokens up to the cap. Whitening would shift the zeros of the others."""
        timeline = _timeline(episodes, context)
        return timeline.spread(self._estimated(timeline).float()).bool()

    def _estimated(self, timeline: Timeline) -> Tensor:
        estimated = timeline.mask.clone()
        if self.step_cap is not None:
            estimated[:, self.step_cap + 1 :] = False
        return estimated


def _timeline(episodes: Episodes, context: Context) -> Timeline:
    """A world is restored only between turns, so there a turn is a step. Elsewhere a row is all."""
    if isinstance(context.task, RestorableTask):
        return Timeline(as_turns(episodes))
    return Timeline(replace(episodes, episode_ids=torch.arange(len(episodes))))
