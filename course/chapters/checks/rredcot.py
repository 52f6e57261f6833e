"""08 · RREDCoT: the exercises' answers, and the mistakes that get a hint."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, tensor

from course.chapters.assembly import Assembly, Results, credit_of, written_chains
from course.chapters.exercise import Exercise, noise, ragged_mask
from course.chapters.shared_cases import potential_changes
from course.credit import Context
from course.credit.method import Method
from course.credit.rredcot import RREDCoT
from course.episodes import Episodes, PerToken
from course.functional.rredcot import likelihood_ratio, merge_by_entropy, reference_score
from course.losses import LossSettings
from course.policies import LanguagePolicy, Prefixes
from course.tasks import SingleTurnTask


class YourRREDCoT(Method):
    loss, segments = LossSettings(average="constant"), 8

    def first_line(self, done: int, lines: int) -> int:
        return min(done, lines - 1)

    def potentials(self, completion: Episodes, context: Context) -> Tensor:
        task, policy = context.task, context.policy
        assert (
            isinstance(task, SingleTurnTask)
            and isinstance(policy, LanguagePolicy)
            and completion.problems
        )
        lines, states = (
            task.solution(completion.problems[0]).splitlines(True),
            Prefixes.before_steps(completion),
        )
        firsts = [self.first_line(done, len(lines)) for done in range(len(states))]
        rests = [policy.encode("".join(lines[first:])) for first in firsts]
        return context.score_continuations(completion, states, rests).sum(dim=1).exp()

    def changes(self, episodes: Episodes, context: Context) -> tuple[Episodes, Tensor]:
        """The episodes cut into segments, and each segment's change in potential."""
        assert isinstance(context.policy, LanguagePolicy)
        lengths = episodes.step_lengths
        each = [self.potentials(episodes.select([row]), context) for row in range(len(episodes))]
        potentials = torch.zeros(lengths.shape).masked_scatter(lengths > 0, torch.cat(each))
        by_line = potential_changes(potentials, episodes.rewards, lengths)
        cut = RREDCoT(segments=self.segments).segment(episodes, context)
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
        "The potential of a completion that is too long": method.potentials(rambling, context),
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


def _merged_with(choose: Callable[[list[float]], int]) -> Callable[[Tensor, int], Tensor]:
    """Merge down to the target, with `choose` naming the left piece of the next pair."""

    def merge(entropies: Tensor, target: int) -> Tensor:
        totals, sizes = entropies.tolist(), [1] * len(entropies)
        while len(totals) > target:
            left = choose(totals)
            totals[left] += totals.pop(left + 1)
            sizes[left] += sizes.pop(left + 1)
        return tensor(sizes)

    return merge


def _pair_sums(totals: list[float]) -> Tensor:
    return tensor(totals[:-1]) + tensor(totals[1:])


def _shaped(rewards: Tensor, potentials: Tensor) -> Tensor:
    return rewards + F.pad(potentials[1:], (0, 1)) - potentials


EXERCISES = {
    "shaped_rewards": Exercise(
        _shaped,
        [(tensor([0.0, 0.0, 1.0]), tensor([0.2, 0.5, 0.4])), (noise(5), noise(5, seed=1))],
        {
            "The sign is reversed. A step that raises the potential should gain.": (
                lambda r, phi: _shaped(r, -phi)
            ),
            "You added the next potential but did not take away the current one, so the agent "
            "is paid for every step that it stays somewhere good.": (
                lambda r, phi: _shaped(r, phi) + phi
            ),
            "Your last step keeps its potential. After the end it must be 0, or the total "
            "depends on where the episode stops.": lambda r, phi: r + F.pad(phi.diff(), (0, 1)),
        },
    ),
    "merge_pieces": Exercise(
        lambda entropies, target: tensor(merge_by_entropy(entropies.tolist(), target)).bincount(),
        [
            (tensor([2.0, 0.25, 0.5, 1.5, 1.0]), 3),
            (tensor([5.0, 0.1, 4.0, 1.0, 1.0, 6.0]), 5),
            (noise(11).exp(), 4),
            (tensor([1.0, 1.0]), 8),
        ],
        {
            "You merge the pair of highest entropy. Those are the decisions to keep apart.": (
                _merged_with(lambda totals: int(_pair_sums(totals).argmax()))
            ),
            "You merge the lowest single piece with the next. Choose the pair of lowest sum.": (
                _merged_with(lambda totals: int(tensor(totals[:-1]).argmin()))
            ),
        },
    ),
    "route_probability": Exercise(
        lambda logprobs, mask: reference_score(logprobs, mask, False).to(logprobs.dtype),
        [
            (tensor([[0.9, 0.5, 0.7]]).log(), tensor([[True, True, False]])),
            (-noise(3, 5).abs() / 4, ragged_mask(5, 1, 3)),
        ],
        {
            "That is the geometric mean. The route needs every token, so do not divide.": (
                lambda logprobs, mask: ((logprobs * mask).sum(1) / mask.sum(1)).exp()
            ),
            "That is the mean probability, which one wrong token hardly moves.": reference_score,
            "You counted the padding.": lambda logprobs, mask: logprobs.sum(1).exp(),
        },
    ),
    "likelihood_ratio": Exercise(
        likelihood_ratio,
        [
            (tensor([-3.0, -2.0]), tensor([-2.0, -2.5])),
            (noise(5) - 200, noise(5, seed=1) - 200),
        ],
        {
            "You exponentiated first, and on a long text that is 0 / 0. Subtract first.": (
                lambda own, usual: (own.exp() / usual.exp()).clamp(max=1)
            ),
            "The ratio stands in for a chance of success, so cap it at 1.": (
                lambda own, usual: (own - usual).exp()
            ),
            "The two are swapped. A mistake must make the ratio small.": (
                lambda own, usual: likelihood_ratio(usual, own)
            ),
        },
    ),
    "YourRREDCoT": WHOLE,
}
