"""TARL (2025, arXiv 2509.14480), from summaries: the form that marks each turn.

The authors prefer to merge the marks into one score for the episode. We found no weights for that.
"""

import torch

from course.credit.companions import Judged
from course.credit.context import Context
from course.credit.redistribution import Rewarded
from course.credit.timeline import Along, StepMask, steps_of
from course.episodes import Episodes, PerToken


def marks(is_fine: StepMask, mask: StepMask) -> Along:
    """1 for a good turn, -1 for the first bad one, and 0 for later bad ones."""
    bad = mask & ~is_fine
    return torch.where(bad, -1.0 * (bad.cumsum(dim=1) == 1), 1.0) * mask


class TARL(Judged, Rewarded):
    """PPO on the outcome plus a judge's mark for each turn."""

    departs = (
        "The authors found marks for each turn unstable, and merged them into one score. We have "
        "the form for each turn, since we found no weights for the merge, and our judges in place "
        "of a large model. Where an agent chooses how long to play, as in the text world, it "
        "learns to collect marks and never finish."
    )
    only_reports = False

    def token_rewards(self, episodes: Episodes, context: Context) -> PerToken:
        turns = steps_of(episodes, context.task)
        marked = marks(self.chances(turns, context) >= 0.5, turns.mask)
        return episodes.rewards_by_token + turns.on_last_tokens(marked)
