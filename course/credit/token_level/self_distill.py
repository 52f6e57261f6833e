"""Self-distillation, as in OPSD (2026, arXiv 2601.18734) and SDPO (2026, arXiv 2601.20802)."""

from typing import Any

import torch

from course.credit.context import Context
from course.credit.extra_work import ExtraWork, RunSize
from course.credit.method import Method
from course.credit.needs import require
from course.episodes import Episodes, PerToken
from course.errors import one_of
from course.losses import LossSettings
from course.policies import LanguagePolicy
from course.policies.alternatives import with_hints
from course.tasks import SingleTurnTask

HINTS = ("solution", "sibling", "feedback")
SHOWN = "A correct solution:\n{}"


def successful_siblings(episodes: Episodes) -> list[int | None]:
    """For each row, the first other row of its group that succeeded."""
    others = (episodes.group_ids[:, None] == episodes.group_ids) & episodes.success
    return [int(row.byte().argmax()) if row.any() else None for row in others.fill_diagonal_(False)]


class SelfDistill(Method):
    """Distil from the starting model, which is shown a hint that the student is not.

    hint  the reference "solution", a successful "sibling", or "feedback" that gives the answer
    """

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

    def __init__(self, hint: str = "solution", **loss_options: Any) -> None:
        super().__init__(**loss_options)
        self.hint = one_of("hint", hint, HINTS)

    def extra_work(self, size: RunSize) -> ExtraWork:
        return ExtraWork(passes=2)  # A hint is about as long as a reply.

    def prepare(self, context: Context) -> None:
        can_read = isinstance(context.policy, LanguagePolicy) and context.policy.reads_english
        is_met = can_read and isinstance(context.task, SingleTurnTask)
        require(self, is_met, "a model that can use a hint", "Use a pretrained one, for one turn")

    def hints(self, episodes: Episodes, task: SingleTurnTask) -> list[str]:
        """Empty for a row that has none."""
        problems, replies = episodes.problems or (), episodes.replies or ()
        if self.hint == "solution":
            return [SHOWN.format(task.solution(problem)) for problem in problems]
        if self.hint == "feedback":
            answers = (task.references(problem)[0].answer.strip() for problem in problems)
            return [f"The right answer is {answer}." for answer in answers]
        return [
            "" if i is None else SHOWN.format(replies[i]) for i in successful_siblings(episodes)
        ]

    @torch.no_grad()
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        task, policy = context.task, context.policy
        assert isinstance(task, SingleTurnTask) and isinstance(policy, LanguagePolicy)
        hints = self.hints(episodes, task)
        informed = context.score(with_hints(task, policy, episodes, hints), reference=True)
        gaps = informed - context.own_logprobs(episodes)
        return gaps * torch.tensor([*map(bool, hints)])[:, None]
