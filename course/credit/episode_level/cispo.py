"""CISPO, from the report on MiniMax-M1 (2025, arXiv 2506.13585), as TRL has it."""

from course.credit.episode_level.grpo import GRPO
from course.losses import LossSettings


class CISPO(GRPO):
    """GRPO in which the ratio is a capped weight, so that no token loses its gradient."""

    departs = "As in TRL, the weight has a ceiling and no floor."
    loss = LossSettings(average="token", clipping="cispo", clip_high=4.0)
    never_reads_the_model = broadcasts = True
