"""FinePO, from SketchVL (2026, arXiv 2601.05688). It never changes an advantage's sign."""

from typing import Any

from course.credit.companions import Judged
from course.credit.context import Context
from course.credit.groups import PerEpisode, centred
from course.credit.timeline import Along, steps_of
from course.episodes import Episodes, PerToken
from course.errors import require_number


def reshared(advantages: PerEpisode, grades: Along, lengths: Along, alpha: float) -> Along:
    """FinePO: move credit towards the better-graded steps, keeping each between 0 and 2A."""
    whole = advantages[:, None]
    gaps = (grades - (grades * lengths).sum(1, True) / lengths.sum(1, True)) * (lengths > 0)
    moved = whole + alpha * whole.abs() * gaps / (gaps.amax(1, True).clamp(min=0) + 1e-6)
    return moved.clamp((2 * whole).clamp(max=0), (2 * whole).clamp(min=0))


class FinePO(Judged):
    """Share the episode's advantage among its steps by a judge's grades.

    alpha  how far the best-graded step moves, as a share of the advantage
    """

    departs = (
        "The paper is about drawing on charts, with a trained process model. We drop its "
        "correction for kinds of action, and the default weight is our choice."
    )

    def __init__(self, alpha: float = 0.2, **options: Any) -> None:
        super().__init__(**options)
        require_number("alpha", alpha, 0)
        self.alpha = alpha

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        steps = steps_of(episodes, context.task)
        grades = (1 + 3 * self.chances(steps, context)).round()
        advantages = centred(steps.returns, steps.group_ids).float()
        return steps.spread(reshared(advantages, grades, steps.lengths, self.alpha))
