"""Credit from completions that share a prefix and then part ways."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import torch
from jaxtyping import Float
from pydantic import Field
from torch import Tensor

from course.credit.context import Context, require, require_one_row, require_team
from course.credit.method import Method
from course.credit.timeline import tokens_of
from course.credit.vineppo import VinePPO
from course.episodes import Episodes, PerEpisode, PerToken, TokenIds, TokenMask, concatenate
from course.errors import CourseError, require_whole
from course.functional.gae import whiten
from course.functional.groups import (
    centred,
    group_index,
    group_sizes,
    group_std,
    group_sum,
)
from course.functional.losses import aggregation_weights
from course.losses import LossSettings
from course.plumbing.limits import MAX_REPEATS
from course.plumbing.options import Repeats, Tokens
from course.policies.causal_lm import LENGTH_ALLOWANCE

# Sample each problem's episodes as a balanced tree, and compare siblings.


Siblings = Float[Tensor, "parents siblings"]


class TreeMethod(Method):
    """`branching` gives the children of a node at each level. It replaces the group size.

    The levels cut a typical episode into equal lengths.
    """

    needs = "one row"

    branching: Sequence[Annotated[int, Field(ge=2)]] = Field(
        (2, 2, 2),
        min_length=1,
        description="the children of a node at each level, in place of the group size",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("The number of leaves", math.prod(self.branching), 2, MAX_REPEATS)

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
        # The step's metrics should describe the leaves, and not just the first completions.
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


# Segment Policy Optimization (2025, arXiv 2505.23564), as its code has it.


SURE = 0.9  # A token at least this likely gets no credit, and is no place for a cut.


def is_unsure(episodes: Episodes) -> TokenMask:
    return episodes.mask & (episodes.logprobs.exp() < SURE)


def cut_by_doubt(unsure: TokenMask, interval: int) -> TokenIds:
    """Number the segments. A new one begins at every `interval`-th unsure token."""
    return (unsure.cumsum(dim=1) - 1).clamp(min=0) // interval


class SPO(VinePPO):
    """VinePPO with its cuts, and its credit, only where the policy was unsure."""

    departs = "We know of no departure from the code's rule."
    needs = "one row"

    interval: Tokens = Field(5, description="unsure tokens in each segment")

    def prepare(self, context: Context) -> None:
        require_one_row(self, context, "a way to restart from any token")

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        unsure = is_unsure(episodes)
        cut = replace(episodes, step_ids=cut_by_doubt(unsure, self.interval))
        advantages, credited = self.estimate(cut, context)
        return whiten(advantages, unsure & credited) if self.whiten else advantages * unsure

    def loss_weights(self, episodes: Episodes, context: Context) -> PerToken:
        return aggregation_weights(is_unsure(episodes), self.loss.average, episodes.max_tokens)


# The tree form of Segment Policy Optimization (2025, arXiv 2505.23564), as its code has it.


def against_parent(values: Siblings) -> Siblings:
    return values - values.mean(dim=1, keepdim=True)


class SPOTree(TreeMethod):
    """Sample a tree, and credit each segment with its value minus its parent's."""

    departs = "Our tree branches 2-2-2 and not 6-6-6, and its advantages are not whitened."

    def compare(self, values: Siblings) -> Siblings:
        return against_parent(values)

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return super().credit(episodes, context) * is_unsure(episodes)


# TEMPO (2025, arXiv 2509.18314), as its code has it.


def prefix_values(tokens: Tensor, rewards: PerEpisode, group_ids: Tensor) -> Tensor:
    """Column t is the mean reward of the group's episodes that share the first t tokens."""
    nodes, values, base = group_index(group_ids), [], int(tokens.max()) + 2
    for column in [*tokens.T, tokens[:, 0]]:
        values.append(group_sum(rewards, nodes) / group_sizes(nodes))
        nodes = group_index(nodes * base + column + 1)
    return torch.stack(values, dim=1)


class TEMPO(Method):
    """GRPO, plus the change in value wherever a group's completions part ways."""

    departs = "We know of no departure from the code's rule."
    loss = LossSettings(average="token", clip_high=0.28)

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        line = tokens_of(episodes)
        rewards, group_ids = line.returns, line.group_ids
        tokens = line.totals(episodes.tokens.double()).long().where(line.mask, -1)
        changes = prefix_values(tokens, rewards, group_ids).diff()
        stds = group_std(rewards, group_ids).float()[:, None]
        advantages = (centred(rewards, group_ids).float()[:, None] + changes) / (stds + 1e-6)
        return line.spread(advantages.where(stds > 0, 0.0))


# TreeRL (2025, arXiv 2506.11902), after its code.


def sharing(tokens: Tensor, group_ids: Tensor) -> Tensor:
    """Entry [i, j, t] is 1 if leaves i and j of one problem have the same first t tokens."""
    together = (group_ids[:, None] == group_ids)[:, :, None]
    return torch.cat([together, tokens[:, None] == tokens], dim=2).float().cumprod(dim=2)


def tree_advantages(tokens: Tensor, rewards: PerEpisode, group_ids: Tensor) -> PerToken:
    """A segment's value minus its parent's, plus its value minus the root's."""
    shared = sharing(tokens, group_ids)
    leaves = shared.sum(dim=1)
    values = (shared * rewards[:, None]).sum(dim=1) / leaves
    # A segment begins wherever some leaves part from the others.
    starts = ((leaves.diff() != 0) * torch.arange(tokens.shape[1])).cummax(dim=1).values
    return 2 * values[:, 1:] - values.gather(1, starts) - values[:, :1]


class TreeRL(Method):
    """Branch each completion at its most surprising tokens, and credit that tree's segments."""

    needs = "one row"
    departs = (
        "We branch once, where the code can go on to branch the branches, and train on every leaf. "
        "A shared segment counts once in our loss."
    )
    loss = LossSettings(average="token")

    forks: Repeats = Field(1, description="the tokens of each completion at which to branch")
    branches: Repeats = Field(1, description="the fresh rollouts from each of them")

    def __post_init__(self) -> None:
        super().__post_init__()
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
        return aggregation_weights(episodes.mask & is_fresh, self.loss.average, episodes.max_tokens)


# C3 (2026, arXiv 2603.06859), as its code has it in the `reward_only` mode.


def against_siblings(values: Siblings) -> Siblings:
    """Leave-one-out, standardised. The factor that leaving one out brings cancels."""
    gaps = values - values.mean(dim=1, keepdim=True)
    differ = values.amax(dim=1, keepdim=True) > values.amin(dim=1, keepdim=True)
    # Among equals the gaps are only rounding, which the division would magnify.
    return differ * gaps / (values.std(dim=1, correction=0, keepdim=True) + 1e-6)


class C3(TreeMethod):
    """Freeze the transcript before each role speaks, and compare several messages played out."""

    departs = "This is the code's `reward_only` mode. Its default uses a learned critic."
    default_task = "team"
    needs = "a team"

    def prepare(self, context: Context) -> None:
        require_team(self, context)
        roles = len(getattr(context.task, "roles", ()))
        need = f"one role for each of its {len(self.branching)} levels"
        require(self, roles == len(self.branching), need, f"Give branching {roles} numbers")

    def compare(self, values: Siblings) -> Siblings:
        return against_siblings(values)
