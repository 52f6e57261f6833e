"""TreeRL (2025, arXiv 2506.11902), after its code."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from course.credit.context import Context
from course.credit.groups import GroupIds, PerEpisode
from course.credit.method import Method
from course.credit.needs import require_one_row
from course.episodes import Episodes, PerToken, concatenate
from course.errors import require_whole
from course.losses import LossSettings, average_weights
from course.plumbing.limits import MOST_REPEATS


def sharing(tokens: Tensor, group_ids: GroupIds) -> Tensor:
    """Entry [i, j, t] is 1 if leaves i and j of one problem have the same first t tokens."""
    together = (group_ids[:, None] == group_ids)[:, :, None]
    return torch.cat([together, tokens[:, None] == tokens], dim=2).float().cumprod(dim=2)


def tree_advantages(tokens: Tensor, rewards: PerEpisode, group_ids: GroupIds) -> PerToken:
    """A segment's value minus its parent's, plus its value minus the root's."""
    shared = sharing(tokens, group_ids)
    leaves = shared.sum(dim=1)
    values = (shared * rewards[:, None]).sum(dim=1) / leaves
    # A segment begins wherever some leaves part from the others.
    starts = ((leaves.diff() != 0) * torch.arange(tokens.shape[1])).cummax(dim=1).values
    return 2 * values[:, 1:] - values.gather(1, starts) - values[:, :1]


class TreeRL(Method):
    """Branch each reply at its most surprising tokens, and credit the segments of that tree.

    forks     the tokens of each reply at which to branch
    branches  the fresh endings from each of them
    """

    needs = "one row"
    departs = (
        "We branch once, where the code can go on to branch the branches, and train on every leaf. "
        "A shared segment counts once in our loss."
    )
    loss = LossSettings(average="token")

    def __init__(self, forks: int = 1, branches: int = 1, **loss_options: Any) -> None:
        super().__init__(**loss_options)
        require_whole("forks", forks, 1, MOST_REPEATS)
        require_whole("branches", branches, 1, MOST_REPEATS)
        self.forks, self.branches = forks, branches
        self._grown: tuple[Tensor, Tensor] | None = None

    def prepare(self, context: Context) -> None:
        require_one_row(self, context, "a way to restart from any token")

    def places(self, trunks: Episodes, context: Context) -> Tensor:
        """(trunks, forks). As in the code, surprise at the sampled token stands in for entropy."""
        surprises = (-trunks.logprobs).masked_fill(~trunks.mask, -1)
        best = surprises.topk(min(self.forks, surprises.shape[1]), dim=1).indices
        return best.where(trunks.mask.gather(1, best), 0)

    def collect(self, context: Context) -> Episodes:
        """The trunks are fewer than a group, so that the leaves come to about one."""
        count = max(1, context.group_size // (1 + self.forks * self.branches))
        leaves = [trunks := replace(context, group_size=count).sample()]
        places, starts = self.places(trunks, context), [0] * len(trunks)
        for position in places.unique().tolist():
            rows = (places == position).nonzero()[:, 0].repeat(self.branches)
            leaves.append(context.branch(trunks.select(rows), position))
            starts += [position] * len(rows)
        tree = concatenate(leaves, renumbered=False)
        self._grown = tree.tokens, torch.tensor(starts)
        # The step's metrics should describe the leaves, and not just the trunks.
        context.sampled[-1] = replace(tree, episode_ids=torch.arange(len(tree)))
        return context.sampled[-1]

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        tokens = episodes.tokens.where(episodes.mask, -1)
        return tree_advantages(tokens, episodes.rewards, episodes.group_ids) * episodes.mask

    def starts(self, episodes: Episodes) -> Tensor:
        """Where each leaf left its trunk. Episodes that were not grown here are all trunks."""
        if self._grown and torch.equal(self._grown[0], episodes.tokens):
            return self._grown[1]
        return torch.zeros(len(episodes), dtype=torch.long)

    def loss_weights(self, episodes: Episodes, context: Context) -> PerToken:
        """A branch repeats the start of its trunk, which was sampled once and must count once."""
        is_fresh = torch.arange(episodes.mask.shape[1]) >= self.starts(episodes)[:, None]
        return average_weights(episodes.mask & is_fresh, self.loss.average, episodes.max_tokens)
