"""The whole method that the student builds, and the mistakes that get a hint."""

from typing import Any

import torch
from torch import Tensor

from course.chapters.assembly import Assembly, Results, credit_of, written_chains
from course.credit import Context, Method
from course.credit.segment_level.rredcot import potential_changes
from course.credit.segment_level.segments import segmented
from course.episodes import Episodes, PerToken
from course.losses import LossSettings
from course.policies import LanguagePolicy, Prefixes
from course.tasks import SingleTurnTask


class YourRREDCoT(Method):
    loss, segments = LossSettings(average="constant"), 8

    def first_line(self, done: int, lines: int) -> int:
        return min(done, lines - 1)

    def potentials(self, reply: Episodes, context: Context) -> Tensor:
        task, policy = context.task, context.policy
        assert (
            isinstance(task, SingleTurnTask)
            and isinstance(policy, LanguagePolicy)
            and reply.problems
        )
        lines, states = (
            task.solution(reply.problems[0]).splitlines(True),
            Prefixes.before_steps(reply),
        )
        firsts = [self.first_line(done, len(lines)) for done in range(len(states))]
        rests = [policy.encode("".join(lines[first:])) for first in firsts]
        return context.score_continuations(reply, states, rests).sum(dim=1).exp()

    def changes(self, episodes: Episodes, context: Context) -> tuple[Episodes, Tensor]:
        """The episodes cut into segments, and each segment's change in potential."""
        assert isinstance(context.policy, LanguagePolicy)
        lengths = episodes.step_lengths
        each = [self.potentials(episodes.select([row]), context) for row in range(len(episodes))]
        potentials = torch.zeros(lengths.shape).masked_scatter(lengths > 0, torch.cat(each))
        by_line = potential_changes(potentials, episodes.rewards, lengths)
        cut = segmented(context.policy, episodes, self.segments)
        return cut, cut.step_totals(episodes.spread(by_line / lengths.clamp(min=1)))

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        cut, changes = self.changes(episodes, context)
        return cut.spread(changes)


class _WholeReference(YourRREDCoT):
    def first_line(self, done: int, lines: int) -> int:
        return 0


class _SkipsALine(YourRREDCoT):
    def first_line(self, done: int, lines: int) -> int:
        return min(done + 1, lines - 1)


class _NeverMerges(YourRREDCoT):
    segments = 99


class _Divides(YourRREDCoT):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        cut, changes = self.changes(episodes, context)
        return cut.spread(changes / cut.step_lengths.clamp(min=1))


def _trial(method: Any) -> Results:
    episodes, context = written_chains()
    task, policy = context.task, context.policy
    assert isinstance(task, SingleTurnTask) and isinstance(policy, LanguagePolicy)
    assert episodes.problems
    lines = task.solution(episodes.problems[0]).splitlines(True)
    rambling = policy.replay(task, episodes.problems[0], ["".join(lines[:1] + lines)])
    return {
        "The result of `potentials`": method.potentials(episodes.select([2]), context),
        "The potential of a reply that is too long": method.potentials(rambling, context),
        "The credit": credit_of(method, episodes, context),
    }


WHOLE = Assembly(
    YourRREDCoT,
    _trial,
    {
        "You score the whole solution each time. Score only the rest of it.": _WholeReference,
        "You skip a line. Before line k, the rest begins with line k itself.": _SkipsALine,
        "Your credit is by line. Merge, and add up each segment's changes.": _NeverMerges,
        "You divided by the segment's length. Each token gets the whole change.": _Divides,
    },
)
