"""A reconstruction of RREDCoT (Ielanskyi et al., 2026, arXiv 2606.06475).

No official code is known. The score, the anchor at the reward, and the way in which a change of
potential becomes credit are our choices. Chapter 08 gives the reasons.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from jaxtyping import Bool, Int
from torch import Tensor

from course.credit.advantages import td_errors
from course.credit.context import Context
from course.credit.episode_level.grpo import GRPO
from course.credit.extra_work import ExtraWork, RunSize
from course.credit.segment_level.potentials import ReferencePotential
from course.credit.segment_level.segments import segmented
from course.episodes import Episodes, PerRow, PerStep, PerToken
from course.errors import CourseError, require_flag, require_whole
from course.plumbing.limits import MOST_TOKENS
from course.policies import LanguagePolicy, Prefixes
from course.tasks import SingleTurnTask

SegmentLengths = Int[Tensor, "rows steps"]  # Zero after a row's last segment.
CANCELLATION = 0.1  # Keeps the shares' absolute values from adding up to more than 10.


def potential_changes(potentials: PerStep, rewards: PerRow, lengths: SegmentLengths) -> PerStep:
    """What each segment adds to the potential. After the last, the potential is the reward."""
    real = lengths > 0
    is_last = real.cumsum(dim=1) == real.sum(dim=1, keepdim=True)
    return td_errors(is_last * rewards[:, None], potentials, real)


def needs_guard(changes: PerStep, advantages: PerRow) -> Bool[Tensor, " rows"]:
    """Whether dividing by the changes' sum would blow them up, or reverse their signs."""
    total = changes.sum(dim=1)
    cancels = total.abs() <= CANCELLATION * changes.abs().sum(dim=1) + 1e-8
    return cancels | (advantages * total < 0)


def segment_shares(changes: PerStep, advantages: PerRow, lengths: SegmentLengths) -> PerStep:
    """Shares that add up to 1, and may be negative. A guarded row shares by length, like GRPO."""
    changes = torch.where(lengths > 0, changes, 0.0)
    by_length = lengths / lengths.sum(dim=1, keepdim=True).clamp(min=1)
    guarded = needs_guard(changes, advantages)[:, None]
    return torch.where(guarded, by_length, changes / changes.sum(dim=1, keepdim=True))


def segment_credit(shares: PerStep, advantages: PerRow, lengths: SegmentLengths) -> PerStep:
    """The credit for each token of each segment. Its mean over a reply is the reply's advantage."""
    return advantages[:, None] * shares * lengths.sum(dim=1, keepdim=True) / lengths.clamp(min=1)


class RREDCoT(GRPO):
    """Credit each segment with the change that it makes in a reference solution's likelihood.

    segments         the most segments of reasoning in a reply; the answer is one more
    keywords         a token that holds any of these ends a piece
    part             of the solution to score: the "rest", from as many pieces in as the prefix
                     has; the "whole" of it; or only the "answer"
    score            the "product" of the tokens' probabilities; its "ratio" to the product after
                     the reference's own start; or the probabilities' "mean"
    answer_weight    of answering now, against solving first; by default the model's own chance of
                     writing the answer's cue here, or a half if the reference has no cue
    by_length        divide a segment's credit among its tokens; if false, each gets all of it
    share_advantage  use the changes only to share out GRPO's advantage
    """

    needs = "one turn of text, with reference solutions"
    only_reports = True
    tiny_settings = {"steps": 100, "prompts": 4, "group_size": 4}  # Every reply is scored.
    # These have been seen to learn in English, where a reply's wording is seldom the reference's.
    pretrained_options = {"score": "mean", "by_length": True, "share_advantage": True}

    def __init__(
        self,
        segments: int = 8,
        keywords: Sequence[str] = ("\n",),
        part: str = "rest",
        score: str = "ratio",
        answer_weight: float | None = None,
        by_length: bool = False,
        share_advantage: bool = False,
        **loss_options: Any,
    ) -> None:
        require_flag("by_length", by_length)
        require_flag("share_advantage", share_advantage)
        self.loss = self.loss if by_length else replace(self.loss, average="constant")
        super().__init__(**loss_options)
        require_whole("segments", segments, 1, MOST_TOKENS)
        if not (
            isinstance(keywords, list | tuple) and all(isinstance(k, str) and k for k in keywords)
        ):
            raise CourseError(f'keywords must be a list such as ["\\n","wait"], not {keywords!r}.')
        self.segments, self.by_length, self.share_advantage = segments, by_length, share_advantage
        self.potential = ReferencePotential(part, score, answer_weight, tuple(keywords))
        self._guarded = 0.0

    def extra_work(self, size: RunSize) -> ExtraWork:
        return ExtraWork(passes=1, tokens_after_a_row=self.segments * size.reply)

    def prepare(self, context: Context) -> None:
        task = context.task
        if not isinstance(task, SingleTurnTask):
            raise CourseError(
                "RREDCoT needs a reference solution in text, but "
                f"{task.__class__.__name__} has none. "
                "Use a single-turn task such as arithmetic."
            )
        for problem in task.problems(32, seed=0):
            self.potential.references(task, problem)

    def segment(self, episodes: Episodes, context: Context) -> Episodes:
        assert isinstance(context.policy, LanguagePolicy)
        return segmented(context.policy, episodes, self.segments, self.potential.keywords)

    def potentials(self, cut: Episodes, context: Context, wanted: Tensor | None = None) -> PerStep:
        """The potential before each step of `cut`, in the rows that `wanted` marks."""
        chosen = cut.step_lengths > 0
        if wanted is not None:
            chosen &= wanted[:, None]
        found = self.potential(cut, Prefixes.before_steps(cut, chosen), context)
        return torch.zeros(chosen.shape).masked_scatter(chosen, found)

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        cut = self.segment(episodes, context)
        lengths = cut.step_lengths
        if self.share_advantage:
            sizes = super().credit(episodes, context)[:, 0]
            parts = self._shares(cut, sizes, context)
        else:
            sizes = torch.ones(len(cut))
            parts = potential_changes(self.potentials(cut, context), cut.rewards, lengths)
        if self.by_length:
            return cut.spread(segment_credit(parts, sizes, lengths))
        return cut.spread(sizes[:, None] * parts)

    def _shares(self, cut: Episodes, advantages: PerRow, context: Context) -> PerStep:
        """A reply without an advantage has nothing to share, and so is not scored."""
        wanted, lengths = advantages != 0, cut.step_lengths
        changes = potential_changes(self.potentials(cut, context, wanted), cut.rewards, lengths)
        guarded = needs_guard(changes, advantages)[wanted]
        self._guarded = float(guarded.sum() / max(1, len(guarded)))
        return segment_shares(changes, advantages, lengths)

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        return {"guarded": self._guarded} if self.share_advantage else {}
