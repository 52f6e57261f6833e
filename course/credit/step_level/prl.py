"""PRL (2026, arXiv 2601.10201), as its code has it."""

from typing import Any

from course.credit.advantages import returns_to_go
from course.credit.context import Context
from course.credit.episode_level.grpo import GRPO
from course.credit.timeline import steps_of
from course.episodes import Episodes, PerToken
from course.errors import require_number


class PRL(GRPO):
    """GRPO, minus the log-ratios still to come at the end of each step.

    eta  what the log-ratios are divided by
    """

    departs = (
        "We know of no departure from the code's rule. Until the policy moves from its reference, "
        "it is GRPO."
    )

    def __init__(self, eta: float = 100.0, **loss_options: Any) -> None:
        super().__init__(**loss_options)
        require_number("eta", eta, 1e-9)
        self.eta = eta

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        steps = steps_of(episodes, context.task)
        ratios = episodes.logprobs - context.score(episodes, reference=True)
        own_last = steps.totals(ratios * steps.on_last_tokens(steps.mask.float()))
        later = returns_to_go(steps.totals(ratios)) - steps.totals(ratios)
        return super().credit(episodes, context) - steps.spread(own_last + later) / self.eta
