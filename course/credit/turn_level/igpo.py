"""IGPO (2025, arXiv 2510.14967), as its first released code has it."""

import torch

from course.credit.advantages import returns_to_go
from course.credit.context import Context
from course.credit.groups import PerEpisode
from course.credit.method import Method
from course.credit.needs import require
from course.credit.step_level.spro import against_position
from course.credit.timeline import Along, StepMask, Timeline, steps_of
from course.episodes import Episodes, PerToken
from course.policies import LanguagePolicy, Prefixes, TabularPolicy
from course.tasks import SearchTask, SingleTurnTask


def information_gains(chances: Along, rewards: PerEpisode, mask: StepMask) -> Along:
    """`chances` is of the right answer, before each turn. The last turn earns the outcome."""
    is_last = mask.cumsum(dim=1) == mask.sum(dim=1, keepdim=True)
    gains = chances.diff(append=chances[:, -1:])
    return torch.where(is_last, rewards[:, None], gains) * mask


class IGPO(Method):
    """Reward each turn with the rise in the policy's own chance of the right answer."""

    default_task = "search"
    needs = "a known answer"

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
        return turns.spread(against_position(returns_to_go(gains), turns.mask, turns.group_ids))
