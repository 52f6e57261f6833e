"""SPRO (2025, arXiv 2507.01551), from summaries."""

from typing import Any

from course.credit.context import Context
from course.credit.episode_level.grpo import GRPO
from course.credit.groups import GroupIds
from course.credit.timeline import Along, StepMask, tokens_of
from course.episodes import Episodes, PerToken
from course.errors import require_number


def against_position(values: Along, mask: StepMask, group_ids: GroupIds) -> Along:
    """Each entry minus its group's mean at that position, among the episodes that reach it."""
    together = (group_ids[:, None] == group_ids).float()
    return (values - together @ (values * mask) / (together @ mask.float()).clamp(min=1)) * mask


class SPRO(GRPO):
    """GRPO, plus how far the log-ratios so far exceed those of the group.

    ratio_weight  the weight of that lead
    """

    departs = (
        "We found no default weight, so that is our choice. Once every completion is right, only "
        "the log-ratios are left, and they feed on themselves. So its default run stops early."
    )
    tiny_settings = {"steps": 60}

    def __init__(self, ratio_weight: float = 0.05, **loss_options: Any) -> None:
        super().__init__(**loss_options)
        require_number("ratio_weight", ratio_weight, 0)
        self.ratio_weight = ratio_weight

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        line = tokens_of(episodes)
        ratios = episodes.logprobs - context.score(episodes, reference=True)
        so_far = self.ratio_weight * line.totals(ratios).cumsum(dim=1)
        leads = against_position(so_far, line.mask, line.group_ids)
        return super().credit(episodes, context) + line.spread(leads)
