"""TEMPO (2025, arXiv 2509.18314), as its code has it."""

import torch
from torch import Tensor

from course.credit.context import Context
from course.credit.groups import GroupIds, PerEpisode, centred, group_sizes, group_spreads
from course.credit.method import Method
from course.credit.timeline import tokens_of
from course.episodes import Episodes, PerToken, renumber, sum_within
from course.losses import LossSettings


def prefix_values(tokens: Tensor, rewards: PerEpisode, group_ids: GroupIds) -> Tensor:
    """Column t is the mean reward of the group's episodes that share the first t tokens."""
    nodes, values, base = renumber(group_ids), [], int(tokens.max()) + 2
    for column in [*tokens.T, tokens[:, 0]]:
        values.append(sum_within(rewards, nodes) / group_sizes(nodes))
        nodes = renumber(nodes * base + column + 1)
    return torch.stack(values, dim=1)


class TEMPO(Method):
    """GRPO, plus the change in value wherever a group's replies part ways."""

    departs = "We know of no departure from the code's rule."
    loss = LossSettings(average="token", clip_high=0.28)

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        line = tokens_of(episodes)
        rewards, group_ids = line.returns, line.group_ids
        tokens = line.totals(episodes.tokens.double()).long().where(line.mask, -1)
        changes = prefix_values(tokens, rewards, group_ids).diff()
        spreads = group_spreads(rewards, group_ids)[renumber(group_ids), None]
        advantages = (centred(rewards, group_ids).float()[:, None] + changes) / (spreads + 1e-6)
        return line.spread(advantages.where(spreads > 0, 0.0))
