"""RED (2024, arXiv 2411.08302), from a reproduction's account of its equations."""

import torch
import torch.nn.functional as F

from course.credit.context import Context
from course.credit.redistribution import Redistributed
from course.episodes import Episodes, PerRow, PerToken, TokenMask


def score_changes(before: PerToken, final: PerRow, mask: TokenMask) -> PerToken:
    """The score after each token, minus the score before it."""
    is_last = mask & ~F.pad(mask[:, 1:], (0, 1))
    after = torch.where(is_last, final[:, None], F.pad(before[:, 1:], (0, 1)))
    return (after - before) * mask


class RED(Redistributed):
    """Reward each token with the change that it makes to a reward model's score."""

    departs = (
        "The paper is given a reward model. Ours learns one as it goes, and adds a last payment "
        "so that the total is the true reward."
    )

    def parts(self, episodes: Episodes, context: Context) -> PerToken:
        model = self.outcome.model
        # A transformer gives the final score in the same pass, so one reading is billed.
        before = context.read(model.before_tokens, episodes)
        return score_changes(before, model(episodes, episodes.mask), episodes.mask)
