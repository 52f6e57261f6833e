"""The whole method that the student builds, and the mistakes that get a hint."""

from typing import Any

import torch

from course.chapters.assembly import Assembly, Results, credit_of, written_chains
from course.credit import GRPO, Context, Distill
from course.episodes import Episodes, PerToken


class YourDistill(Distill):
    def __init__(self, outcome_weight: float = 0.0) -> None:
        super().__init__(outcome_weight=outcome_weight)

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        return {"reverse_kl": -float(self.gaps(episodes, context)[episodes.mask].mean())}


class _Reversed(YourDistill):
    def gaps(self, episodes: Episodes, context: Context) -> PerToken:
        return -super().gaps(episodes, context)


class _TeacherAlone(YourDistill):
    def gaps(self, episodes: Episodes, context: Context) -> PerToken:
        return super().gaps(episodes, context) + episodes.logprobs


class _Unweighted(YourDistill):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return self.gaps(episodes, context) + GRPO().credit(episodes, context)


class _NegativeKL(YourDistill):
    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        return {"reverse_kl": -super().update(episodes, context)["reverse_kl"]}


def _trial(method: Any) -> Results:
    episodes, context = written_chains()
    method.outcome_weight = 0.5
    method.prepare(context)
    return {
        "The credit": credit_of(method, episodes, context),
        "The reverse KL": torch.tensor(float(method.update(episodes, context)["reverse_kl"])),
    }


WHOLE = Assembly(
    YourDistill,
    _trial,
    {
        "Your gap is upside down. A token that the teacher prefers earns credit.": _Reversed,
        "That is the teacher's log-probability alone. Subtract the student's.": _TeacherAlone,
        "Multiply GRPO's credit by `self.outcome_weight`.": _Unweighted,
        "The credit is right. The KL is the mean of *minus* the gap.": _NegativeKL,
    },
)
