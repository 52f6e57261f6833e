"""Sample each problem's episodes as a balanced tree, and compare siblings."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from course.credit.context import Context
from course.credit.method import Method
from course.credit.needs import require_one_row
from course.episodes import Episodes, PerToken, concatenate
from course.errors import CourseError, require_whole
from course.plumbing.limits import MOST_REPEATS
from course.policies.language import LENGTH_ALLOWANCE

Siblings = Float[Tensor, "parents siblings"]


class TreeMethod(Method):
    """`branching` gives the children of a node at each level. It replaces the group size.

    The levels cut a typical episode into equal lengths.

    branching  the children of a node at each level, in place of the group size
    """

    needs = "one row"

    def __init__(self, branching: Sequence[int] = (2, 2, 2), **loss_options: Any) -> None:
        super().__init__(**loss_options)
        if not (isinstance(branching, list | tuple) and branching):
            raise CourseError(f"branching must be a list such as [2,2,2], not {branching!r}.")
        for children in branching:
            require_whole("Each number in branching", children, 2, MOST_REPEATS)
        require_whole("The number of leaves", math.prod(branching), 2, MOST_REPEATS)
        self.branching = tuple(branching)

    @abstractmethod
    def compare(self, values: Siblings) -> Siblings:
        """Each child's advantage, from the mean reward of the leaves below it."""

    def prepare(self, context: Context) -> None:
        require_one_row(self, context, "a way to restart from any token")

    def levels(self, episodes: Episodes) -> Tensor:
        """The level of the tree at each position."""
        typical = episodes.max_tokens / (LENGTH_ALLOWANCE if episodes.states is None else 1)
        levels = torch.arange(episodes.max_tokens) * len(self.branching) // math.ceil(typical)
        return levels.clamp(max=len(self.branching) - 1)

    def collect(self, context: Context) -> Episodes:
        leaves = replace(context, group_size=self.branching[0]).sample()
        for level, children in enumerate(self.branching[1:], start=1):
            position = int((self.levels(leaves) < level).sum())
            if position == leaves.max_tokens:
                raise CourseError(
                    f"These episodes are too short for {level + 1} levels. Use fewer."
                )
            copies = [leaves, *(context.branch(leaves, position) for _ in range(children - 1))]
            side_by_side = torch.arange(children * len(leaves)).view(children, -1).T.flatten()
            leaves = concatenate(copies, renumbered=False).select(side_by_side)
        # The step's metrics should describe the leaves, and not just the first replies.
        context.sampled[-1] = replace(leaves, episode_ids=torch.arange(len(leaves)))
        return context.sampled[-1]

    def _leaves_below(self) -> list[int]:
        return [math.prod(self.branching[level + 1 :]) for level in range(len(self.branching))]

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        if len(episodes) != math.prod(self.branching) * len(episodes.group_ids.unique()):
            raise CourseError(f"{type(self).__name__} credits only trees from its own `collect`.")
        by_level = [
            self.compare(episodes.rewards.view(-1, children, below).mean(dim=2))
            .flatten()
            .repeat_interleave(below)
            for children, below in zip(self.branching, self._leaves_below(), strict=True)
        ]
        levels = self.levels(episodes)[: episodes.mask.shape[1]]
        return torch.stack(by_level, dim=1)[:, levels] * episodes.mask

    def loss_weights(self, episodes: Episodes, context: Context) -> PerToken:
        """An edge of the tree appears in every leaf below it, and must count once."""
        copies = torch.tensor(self._leaves_below())[self.levels(episodes)[: episodes.mask.shape[1]]]
        weights = episodes.mask / copies
        return weights / weights.sum()
