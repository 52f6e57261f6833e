"""19 · Trees and Shapley values: the exercises' answers, and the mistakes that get a hint."""

from typing import Any

import torch
from torch import Tensor, tensor

from course.chapters.assembly import Assembly, Results, credit_of
from course.chapters.exercise import Exercise, noise, ragged_mask
from course.chapters.shared_cases import GLOVES, differences, players
from course.credit import Context
from course.credit.episode_level.grpo import GRPO
from course.credit.further.shapley import all_coalitions, shapley_of_table
from course.credit.further.trees import TEMPO, prefix_values, tree_advantages
from course.episodes import Episodes, PerToken
from course.functional.groups import group_std
from course.policies import TablePolicy
from course.tasks import ForkChain


class YourTEMPO(TEMPO):
    pass


class _ChangesAlone(TEMPO):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return super().credit(episodes, context) - GRPO().credit(episodes, context)


class _Undivided(TEMPO):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        spreads = group_std(episodes.rewards, episodes.group_ids).float()[:, None]
        return super().credit(episodes, context) * spreads


class _OneTree(TEMPO):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        pooled = episodes.select(slice(None))
        pooled.group_ids.zero_()
        return super().credit(pooled, context)


def _trial(method: Any) -> Results:
    chain = ForkChain(4, forks=4)
    context = Context(task := chain.as_task(), TablePolicy(task, chain.logits(0.8)), 3, 6)
    return {"The credit": credit_of(method, context.sample(), context)}


WHOLE = Assembly(
    YourTEMPO,
    _trial,
    {
        "Those are the changes in value. Add the reward minus its group's mean.": _ChangesAlone,
        "Divide by the standard deviation of the group's rewards.": _Undivided,
        "You built one tree for the batch. Each group needs its own.": _OneTree,
    },
)


def _prefix_values(tokens: Tensor, rewards: Tensor) -> Tensor:
    return prefix_values(tokens, rewards, torch.zeros(len(tokens)).long())


def _last_token_only(tokens: Tensor, rewards: Tensor) -> Tensor:
    columns = [_prefix_values(column[:, None], rewards)[:, 1] for column in tokens.T]
    return torch.stack([rewards.mean().expand(len(tokens)), *columns], dim=1)


def _gains_in_order(worths: Tensor, order: Tensor) -> Tensor:
    coalitions = torch.cat([order[:1] * 0, (2**order).cumsum(dim=0)])
    return worths[coalitions].diff()[order.argsort()]


def _equally_weighted(worths: Tensor) -> Tensor:
    members = all_coalitions(len(worths).bit_length() - 1).float()
    return worths @ (2 * members - 1) / (len(worths) / 2)


def _surprising(logprobs: Tensor, mask: Tensor, forks: int) -> Tensor:
    return (-logprobs).masked_fill(~mask, -torch.inf).topk(forks, dim=1).indices


def _starts(leaves: Tensor) -> Tensor:
    return ((leaves.diff() != 0) * torch.arange(leaves.shape[1] - 1)).cummax(dim=1).values


def _tree_credit(tokens: Tensor, rewards: Tensor) -> Tensor:
    return tree_advantages(tokens, rewards, torch.zeros(len(tokens)).long())


def _from_the_root(tokens: Tensor, rewards: Tensor) -> Tensor:
    return _prefix_values(tokens, rewards)[:, 1:] - rewards.mean()


def _counted_once(mask: Tensor, starts: Tensor) -> Tensor:
    fresh = mask & (torch.arange(mask.shape[1]) >= starts[:, None])
    return fresh / fresh.sum()


def _estimate(worths: Tensor, orders: Tensor) -> Tensor:
    gains = torch.stack([_gains_in_order(worths, order) for order in orders])
    return torch.stack([gains.mean(dim=0), gains.std(dim=0) / len(orders) ** 0.5])


EXERCISES = {
    "counted_once": Exercise(
        _counted_once,
        [(ragged_mask(3, 3), tensor([0, 2])), (ragged_mask(6, 6, 4, 5), tensor([0, 3, 1, 0]))],
        {
            "Every token has the same weight, so a copied one counts many times.": (
                lambda mask, starts: mask / mask.sum()
            ),
            "You left out the token at which a branch starts. That one is fresh.": (
                lambda mask, starts: _counted_once(mask, starts + 1)
            ),
        },
    ),
    "sampled_shapley": Exercise(
        _estimate,
        [
            (GLOVES, tensor([[0, 1, 2], [1, 0, 2]])),
            (noise(16), noise(5, 4, seed=1).argsort(dim=1)),
        ],
        {
            "Your second row is the deviation of one order. Divide by the root of their number.": (
                lambda worths, orders: (
                    _estimate(worths, orders) * tensor([[1], [len(orders) ** 0.5]])
                )
            ),
            "You divided by the number of orders. An error falls only with its root.": (
                lambda worths, orders: (
                    _estimate(worths, orders) / tensor([[1], [len(orders) ** 0.5]])
                )
            ),
        },
    ),
    "YourTEMPO": WHOLE,
    "surprising_places": Exercise(
        _surprising,
        [
            (tensor([[-0.1, -2.0, -0.5, -9.0]]), tensor([[True, True, True, False]]), 2),
            (-noise(3, 7).abs(), ragged_mask(7, 3, 4), 3),
        ],
        {
            "Those are the likeliest tokens. Surprise is minus the log-probability.": (
                lambda logprobs, mask, forks: _surprising(-logprobs, mask, forks)
            ),
            "You branched in the padding. Give it a surprise of minus infinity.": (
                lambda logprobs, mask, forks: _surprising(logprobs, mask | True, forks)
            ),
        },
    ),
    "segment_starts": Exercise(
        _starts,
        [(tensor([[3, 3, 2, 2, 1, 1]]),), (tensor([[4, 2, 2, 2, 1], [4, 4, 4, 1, 1]]),)],
        {
            "Only a segment's first token has its start. Carry it along the segment.": (
                lambda leaves: (leaves.diff() != 0) * torch.arange(leaves.shape[1] - 1)
            ),
            "You numbered the segments. Give the position at which each begins.": (
                lambda leaves: (leaves.diff() != 0).cumsum(dim=1)
            ),
        },
    ),
    "tree_credit": Exercise(
        _tree_credit,
        [
            (tensor([[1, 2, 5], [1, 3, 5], [2, 2, 5]]), tensor([1.0, 0.0, 0.0])),
            ((noise(7, 6) > -0.5).long(), noise(7, seed=1)),
        ],
        {
            "Only a segment's first token got its gain. Use the value at the segment's start.": (
                lambda t, rewards: _from_the_root(t, rewards) + _prefix_values(t, rewards).diff()
            ),
            "That is the gain over the parent. Add the gain over the root.": (
                lambda t, rewards: _tree_credit(t, rewards) - _from_the_root(t, rewards)
            ),
        },
    ),
    "prefix_values": Exercise(
        _prefix_values,
        [
            (tensor([[1, 2], [1, 3], [2, 2]]), tensor([1.0, 0.0, 0.5])),
            ((noise(7, 4) > 0).long(), noise(7, seed=1)),
        ],
        {
            "You matched completions on one token. They must agree on the whole prefix.": (
                _last_token_only
            ),
            "The empty prefix is missing. Column 0 is the group's mean.": (
                lambda tokens, rewards: _prefix_values(tokens, rewards)[:, 1:]
            ),
        },
    ),
    "gains_in_order": Exercise(
        _gains_in_order,
        [(GLOVES, tensor([1, 2, 0])), (noise(16), tensor([2, 0, 3, 1]))],
        {
            "Your gains are listed in order of joining. List them by player.": (
                lambda worths, order: _gains_in_order(worths, order)[order]
            ),
            "Each of your players joins the empty coalition. It should find the earlier ones "
            "there.": lambda worths, order: worths[2 ** order.sort().values] - worths[0],
        },
    ),
    "shapley_values": Exercise(
        shapley_of_table,
        [(GLOVES,), (noise(16),)],
        {
            "You averaged over coalitions. Average over orders, in which the smallest and largest "
            "coalitions turn up more often.": _equally_weighted,
            "That is only what each player adds by joining last.": differences,
            "That is only one order.": lambda worths: _gains_in_order(worths, players(worths)),
        },
    ),
}
