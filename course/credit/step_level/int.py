"""InT (2026, arXiv 2601.14209), from its README and summaries.

In the paper the model writes the replacement, with a reference solution in view, and it is kept
only if a rollout from it succeeds. Ours is the reference's own line.
"""

from typing import Any

import torch

from course.credit.companions import Judged
from course.credit.context import Context
from course.credit.episode_level.grpo import GRPO
from course.credit.needs import require
from course.credit.timeline import Timeline
from course.episodes import Episodes, PerToken
from course.errors import CourseError, require_whole
from course.plumbing.limits import MOST_STEPS
from course.policies import LanguagePolicy
from course.tasks import Reasoning, SingleTurnTask


class InT(Judged, GRPO):
    """Imitate failed replies with their first mistake repaired, and then go on by GRPO.

    repair_steps  batches of imitation before GRPO begins
    """

    departs = (
        "In the paper the model writes the repair. Ours copies it from the reference solution."
    )
    needs = "a judge, and reference solutions"

    def __init__(self, repair_steps: int = 20, **options: Any) -> None:
        super().__init__(**options)
        require_whole("repair_steps", repair_steps, 0, MOST_STEPS)
        self.repair_steps = repair_steps
        self._repaired, self._last_tokens = torch.zeros(0), torch.zeros(0, dtype=torch.long)

    def prepare(self, context: Context) -> None:
        is_met = isinstance(context.task, SingleTurnTask)
        require(self, is_met, "a reference solution in text", "Use a task such as arithmetic")
        # A leap or a check would put the reference's line in the wrong place.
        is_in_step = not isinstance(context.task, Reasoning)
        require(self, is_in_step, "one line for each of the reference's", "Use arithmetic")
        super().prepare(context)

    def collect(self, context: Context) -> Episodes:
        episodes = context.sample()
        return self.repair(episodes, context) if context.step < self.repair_steps else episodes

    def repair(self, episodes: Episodes, context: Context) -> Episodes:
        """Cut each failed reply at its first flagged line, and end it with the reference's."""
        task, policy, steps = context.task, context.policy, Timeline(episodes)
        assert isinstance(task, SingleTurnTask) and isinstance(policy, LanguagePolicy)
        flagged = steps.scatter(self.chances(steps, context) < 0.5) & ~episodes.success[:, None]
        replies, self._repaired = [], torch.zeros(len(episodes))
        for row, problem in enumerate(episodes.problems or ()):
            kept, mended = episodes.mask[row], []
            first, lines = int(flagged[row].float().argmax()), task.solution(problem).split("\n")
            if flagged[row].any() and first < len(lines) - 1:  # The last would reveal the answer.
                kept = kept & (episodes.step_ids[row] < first)
                mended, self._repaired[row] = policy.encode(lines[first] + "\n"), 1
            replies.append(episodes.tokens[row, kept].tolist() + mended)
        episodes = context.rewritten(episodes, replies)
        self._last_tokens = episodes.tokens
        return episodes

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        if context.step >= self.repair_steps:
            return super().credit(episodes, context)
        if not torch.equal(episodes.tokens, self._last_tokens):
            raise CourseError(
                "While it repairs, InT credits only the last batch from its `collect`."
            )
        # With a credit of 1 on every token, the policy gradient is that of fine-tuning.
        return episodes.broadcast(self._repaired)
