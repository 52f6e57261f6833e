"""SORL (Li et al., 2025, arXiv 2511.20718), from its abstract and summaries."""

from course.credit.context import Context
from course.credit.needs import require_text
from course.credit.token_level.ppo import PPO
from course.losses import LossSettings


class SORL(PPO):
    """PPO with one clipped ratio for each turn: the geometric mean of its tokens' ratios."""

    default_task = "text_world"
    needs = "turns in text"
    departs = (
        "It rests on the part on which all accounts agree. The paper also damps an update when "
        "clipping has distorted it, by a rule that we could not find. With one update on each "
        "batch, ours is PPO."
    )
    loss = LossSettings(average="token", ratio="reply")

    def prepare(self, context: Context) -> None:
        require_text(self, context, "turns of several tokens")
        super().prepare(context)
