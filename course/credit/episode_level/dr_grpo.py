"""Dr. GRPO (Liu et al., 2025, arXiv 2503.20783)."""

from course.credit.groups import GroupIds, GroupMethod, PerEpisode, centred
from course.losses import LossSettings


def dr_grpo_advantages(rewards: PerEpisode, group_ids: GroupIds) -> PerEpisode:
    """Each reward minus its group's mean."""
    return centred(rewards, group_ids).float()


class DrGRPO(GroupMethod):
    """GRPO without its divisions by the group's spread and the reply's length."""

    loss = LossSettings(average="constant")
    never_reads_the_model = broadcasts = True

    def advantages(self, rewards: PerEpisode, group_ids: GroupIds) -> PerEpisode:
        return dr_grpo_advantages(rewards, group_ids)
