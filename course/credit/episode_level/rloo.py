"""REINFORCE leave-one-out (Kool et al., 2019; Ahmadian et al., 2024, arXiv 2402.14740)."""

from course.credit.groups import GroupIds, GroupMethod, PerEpisode, centred, group_sizes
from course.losses import LossSettings


def rloo_advantages(rewards: PerEpisode, group_ids: GroupIds) -> PerEpisode:
    """Each reward minus the mean of the others in its group."""
    deviations, sizes = centred(rewards, group_ids), group_sizes(group_ids)
    return (deviations * sizes / (sizes - 1).clamp(min=1)).float()


class RLOO(GroupMethod):
    """Use the other episodes' mean reward as the baseline, which adds no bias."""

    # The paper sums over tokens. Dividing that by a constant only rescales the gradient.
    loss = LossSettings(average="constant")
    never_reads_the_model = broadcasts = True

    def advantages(self, rewards: PerEpisode, group_ids: GroupIds) -> PerEpisode:
        return rloo_advantages(rewards, group_ids)
