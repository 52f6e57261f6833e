"""Group Sequence Policy Optimization (Zheng et al., 2025, arXiv 2507.18071)."""

from course.credit.episode_level.grpo import GRPO
from course.losses import LossSettings


class GSPO(GRPO):
    """GRPO with one ratio for a whole reply: the geometric mean of its tokens' ratios."""

    departs = "Ours is the form with a gradient for each token, as in verl."
    # A mean over many tokens moves far less than one token's ratio, and so the clip is narrow.
    loss = LossSettings(average="sequence", ratio="reply", clip_low=3e-4, clip_high=4e-4)
    never_reads_the_model = broadcasts = True
