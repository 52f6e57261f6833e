"""GRPO (Shao et al., 2024, arXiv 2402.03300)."""

import torch

from course.credit.groups import GroupIds, GroupMethod, PerEpisode, centred, group_sizes
from course.episodes import sum_within
from course.losses import LossSettings


def grpo_advantages(rewards: PerEpisode, group_ids: GroupIds, eps: float = 1e-6) -> PerEpisode:
    """(reward - group mean) / (group standard deviation + eps), with Bessel's correction."""
    deviations, sizes = centred(rewards, group_ids), group_sizes(group_ids)
    variance = sum_within(deviations**2, group_ids) / (sizes - 1).clamp(min=1)
    spread = torch.where(sizes == 1, 1.0, variance.sqrt())
    return (deviations / (spread + eps)).float()


class GRPO(GroupMethod):
    """Standardise each group's rewards and broadcast them."""

    loss = LossSettings(average="sequence")
    never_reads_the_model = broadcasts = True

    def advantages(self, rewards: PerEpisode, group_ids: GroupIds) -> PerEpisode:
        return grpo_advantages(rewards, group_ids)
