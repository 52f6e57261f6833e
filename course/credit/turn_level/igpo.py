"""IGPO (2025, arXiv 2510.14967), as its code has it."""

from typing import Any

import torch

from course.credit.advantages import returns_to_go
from course.credit.context import Context
from course.credit.groups import GroupIds, PerEpisode, centred, group_sizes, over_steps
from course.credit.method import Method
from course.credit.needs import require
from course.credit.step_level.spro import against_position
from course.credit.timeline import Along, StepMask, Timeline, steps_of
from course.episodes import Episodes, PerToken, sum_within
from course.errors import one_of
from course.policies import LanguagePolicy, Prefixes, TabularPolicy
from course.tasks import SearchTask, SingleTurnTask


def information_gains(chances: Along, rewards: PerEpisode, mask: StepMask) -> Along:
    """`chances` is of the right answer, before each turn. The last turn earns the outcome."""
    is_last = mask.cumsum(dim=1) == mask.sum(dim=1, keepdim=True)
    gains = chances.diff(append=chances[:, -1:])
    return torch.where(is_last, rewards[:, None], gains) * mask


def z_scores(values: PerEpisode, group_ids: GroupIds) -> PerEpisode:
    """The code divides by the deviation without Bessel's correction."""
    deviations, sizes = centred(values, group_ids), group_sizes(group_ids)
    spreads = (sum_within(deviations**2, group_ids) / sizes + 1e-8).sqrt()
    return deviations / torch.where(sizes > 1, spreads + 1e-6, torch.inf)


def standardised_returns(
    rewards: Along, mask: StepMask, group_ids: GroupIds, separate: bool
) -> Along:
    """Standardise a group's rewards, and then sum each episode's from every turn to its end."""
    is_last = mask & (mask.cumsum(dim=1) == mask.sum(dim=1, keepdim=True))
    pools = (is_last, mask & ~is_last) if separate else (mask,)
    scores = [over_steps(z_scores, rewards, pool, group_ids) for pool in pools if pool.any()]
    return returns_to_go(torch.stack(scores).sum(dim=0))


class IGPO(Method):
    """Reward each turn with the rise in the policy's own chance of the right answer.

    standardise  the gains "separate" from the outcomes, or "joint" with them, before they are
                 summed; or "never", and subtract the group's mean return at each turn
    """

    default_task = "search"
    needs = "a known answer"
    departs = (
        "The code's default is `joint`. It leaves out a gain of exactly zero, which a language "
        "model never has and our table often does. We count those."
    )

    def __init__(self, standardise: str = "separate", **loss_options: Any) -> None:
        super().__init__(**loss_options)
        self.standardise = one_of("standardise", standardise, ("separate", "joint", "never"))

    def prepare(self, context: Context) -> None:
        is_met = isinstance(context.task, SearchTask | SingleTurnTask)
        require(self, is_met, "a known final answer", "Use search, or a task of one turn")

    @torch.no_grad()
    def answer_chances(self, turns: Timeline, context: Context) -> Along:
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
