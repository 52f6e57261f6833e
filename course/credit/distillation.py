"""On-policy distillation (Agarwal et al., 2023, arXiv 2306.13649), from another model or a hint."""

from typing import Literal

import torch
from pydantic import Field

from course.credit.context import Context, require
from course.credit.episode_level.grpo import GRPO
from course.credit.method import Method
from course.credit.traits import ExtraWork, RunSize
from course.episodes import Episodes, PerToken
from course.functional.distillation import distillation_advantages
from course.losses import LossSettings
from course.plumbing.options import NonNegative
from course.policies import LanguagePolicy
from course.policies.base import Policy
from course.policies.rollouts import with_hints
from course.policies.teachers import make_teacher
from course.tasks import SingleTurnTask


class Distill(GRPO):
    """Credit each token with a teacher's log-probability of it, minus the student's."""

    needs = "a teacher"
    departs = (
        "TRL's `DistillationTrainer` sums the reverse KL over the vocabulary. Ours scores only the "
        "sampled token, which gives the same gradient on average. Estimates of memory and time "
        "leave out a teacher's own weights."
    )
    loss = LossSettings(average="token")

    teacher: str | Policy = Field(
        "trained",
        description='"trained", for a table or a tiny model; a name or folder; or a policy',
    )
    outcome_weight: NonNegative = Field(0.0, description="how much of GRPO's advantage is added")

    def extra_work(self, size: RunSize) -> ExtraWork:
        return ExtraWork(passes=1)

    def prepare(self, context: Context) -> None:
        self.teacher_policy = context.expert(
            lambda task: make_teacher(self.teacher, task, context.policy)
        )

    @torch.no_grad()
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        if not hasattr(self, "teacher_policy"):
            self.prepare(context)
        of_teacher = context.read(self.teacher_policy.logprobs, episodes)
        gaps = distillation_advantages(of_teacher, context.own_logprobs(episodes), episodes.mask)
        return gaps + self.outcome_weight * super().credit(episodes, context)


# Self-distillation, as in OPSD (2026, arXiv 2601.18734) and SDPO (2026, arXiv 2601.20802).


SHOWN = "A correct solution:\n{}"


def successful_siblings(episodes: Episodes) -> list[int | None]:
    """For each row, the first other row of its group that succeeded."""
    others = (episodes.group_ids[:, None] == episodes.group_ids) & episodes.success
    return [int(row.byte().argmax()) if row.any() else None for row in others.fill_diagonal_(False)]


class SelfDistill(Method):
    """Distil from the starting model, which is shown a hint that the student is not."""

    default_task = "word_problems"
    needs = "a chat model, and one turn"
    departs = (
        "The teacher is fixed, as OPSD's code advises, where SDPO's follows the student slowly. "
        "Both compare whole distributions by default, and ours scores the sampled token. The hints "
        "are in our own words."
    )
    loss = LossSettings(average="token")
    rewrites_prompts = True
    needs_float32 = True  # Most of the gaps are smaller than the rounding of bfloat16.

    hint: Literal["solution", "sibling", "feedback"] = Field(
        "solution",
        description='the "solution", a successful "sibling", or "feedback" that gives the answer',
    )

    def extra_work(self, size: RunSize) -> ExtraWork:
        return ExtraWork(passes=2)  # A hint is about as long as a completion.

    def prepare(self, context: Context) -> None:
        can_read = isinstance(context.policy, LanguagePolicy) and context.policy.reads_english
        is_met = can_read and isinstance(context.task, SingleTurnTask)
        require(self, is_met, "a model that can use a hint", "Use a pretrained one, for one turn")

    def hints(self, episodes: Episodes, task: SingleTurnTask) -> list[str]:
        """Empty for a row that has none."""
        problems = episodes.problems or ()
        completions = episodes.completions or ()
        if self.hint == "solution":
            return [SHOWN.format(task.solution(problem)) for problem in problems]
        if self.hint == "feedback":
            answers = (task.references(problem)[0].answer.strip() for problem in problems)
            return [f"The right answer is {answer}." for answer in answers]
        return [
            "" if i is None else SHOWN.format(completions[i]) for i in successful_siblings(episodes)
        ]

    @torch.no_grad()
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        task = context.task
        policy = context.policy
        assert isinstance(task, SingleTurnTask) and isinstance(policy, LanguagePolicy)
        hints = self.hints(episodes, task)
        informed = context.score(with_hints(task, policy, episodes, hints), reference=True)
        gaps = distillation_advantages(informed, context.own_logprobs(episodes), episodes.mask)
        return gaps * torch.tensor([*map(bool, hints)])[:, None]
