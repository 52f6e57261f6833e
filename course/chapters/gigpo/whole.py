"""The whole method that the student builds, and the mistakes that get a hint."""

from dataclasses import replace
from typing import Any

from torch import Tensor

from course.chapters.assembly import Assembly, Results, credit_of, played_errands
from course.credit import Context, GiGPO, Timeline
from course.episodes import Episodes, PerToken


class YourGiGPO(GiGPO):
    def __init__(self, omega: float = 1.0, gamma: float = 0.95) -> None:
        super().__init__(gamma, omega)

    def parts(self, episodes: Episodes, context: Context) -> tuple[Tensor, Tensor, Tensor]:
        levels = self.levels(Timeline(episodes), context.task)
        return levels.returns.float(), levels.step, levels.episode + self.omega * levels.step

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return self.parts(episodes, context)[2][:, None] * episodes.mask


class _Undiscounted(YourGiGPO):
    def parts(self, episodes: Episodes, context: Context) -> tuple[Tensor, Tensor, Tensor]:
        return YourGiGPO(self.omega, 1.0).parts(episodes, context)


class _NoWeight(YourGiGPO):
    def parts(self, episodes: Episodes, context: Context) -> tuple[Tensor, Tensor, Tensor]:
        return YourGiGPO(1.0, self.gamma).parts(episodes, context)


class _StepsAlone(YourGiGPO):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return self.parts(episodes, context)[1][:, None] * episodes.mask


class _AcrossProblems(YourGiGPO):
    def parts(self, episodes: Episodes, context: Context) -> tuple[Tensor, Tensor, Tensor]:
        returns, own, total = super().parts(episodes, context)
        step = super().parts(replace(episodes, group_ids=0 * episodes.group_ids), context)[1]
        return returns, step, total + self.omega * (step - own)


def _trial(method: Any) -> Results:
    episodes, context = played_errands()
    method.omega, method.gamma = 0.5, 0.9
    returns, step, total = method.parts(episodes, context)
    return {
        "The credit": credit_of(method, episodes, context),
        "The return": returns,
        "The step advantage": step,
        "The total": total,
    }


WHOLE = Assembly(
    YourGiGPO,
    _trial,
    {
        "Your returns are not discounted. Use `self.gamma`.": _Undiscounted,
        "The step advantage needs its weight, `self.omega`.": _NoWeight,
        "Your credit is the step advantage alone. Use the total.": _StepsAlone,
        "You matched turns across problems. An anchor group lies within one.": _AcrossProblems,
    },
)
