"""T-REG (2024, arXiv 2412.02685), from summaries."""

from typing import Any

import torch
from torch import Tensor

from course.credit.context import Context
from course.credit.needs import require
from course.credit.token_level.dpo import DPO
from course.episodes import Episodes, PerToken
from course.errors import require_number
from course.policies import LanguagePolicy
from course.policies.alternatives import with_hints
from course.tasks import TextTask

HINTS = ("Give a careful and correct reply.", "Give a careless and incorrect reply.")


def contrast_rewards(if_better: Tensor, if_worse: Tensor) -> Tensor:
    """T-REG's reward for a token, from its log-probabilities under the two hints."""
    return torch.sigmoid(if_better - if_worse) - 0.5


class TREG(DPO):
    """DPO, plus a push on the tokens that a request for a better reply makes likelier.

    alpha  the weight of that push
    """

    departs = (
        "It is meant for fixed pairs, and ours pairs each fresh group's winners and losers. The "
        "two requests are in our own words."
    )
    default_task = "word_problems"
    needs = "a chat model"
    rewrites_prompts = True

    def __init__(self, alpha: float = 0.25, **options: Any) -> None:
        super().__init__(**options)
        require_number("alpha", alpha, 0)
        self.alpha = alpha

    def prepare(self, context: Context) -> None:
        reads = getattr(context.policy, "reads_english", False)
        need = "a model that understands a request for a better reply"
        require(self, reads, need, "Use a pretrained chat model, with --model")

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        task, policy, weights = context.task, context.policy, self.weights(episodes, context)
        assert isinstance(task, TextTask) and isinstance(policy, LanguagePolicy)
        better, worse = (
            context.score(
                with_hints(task, policy, episodes, [hint] * len(episodes)), reference=True
            )
            for hint in HINTS
        )
        won, lost = (episodes.broadcast(weights.sum(dim=axis)) for axis in (1, 0))
        return won - lost + self.alpha * (won + lost) * contrast_rewards(better, worse)
