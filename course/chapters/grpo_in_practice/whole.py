"""The whole method that the student builds, and the mistakes that get a hint."""

from dataclasses import replace
from itertools import cycle, islice
from typing import Any

import torch
from torch import Tensor

from course.chapters.assembly import Assembly, Results, credit_of, written_chains
from course.credit import DAPO, GRPO, Context
from course.episodes import Episodes, PerToken, concatenate

_SOME_DEAD = [[0.0, 0, 0], [1.0, 0, 0], [1.0, 1, 1], [0.0, 1, 1], [0.0, 0, 0], [0.0, 1, 0]]
_ALL_DEAD = [[0.0, 0, 0]]


class YourDAPO(DAPO):
    pass


class _KeepsDeadGroups(DAPO):
    def collect(self, context: Context) -> Episodes:
        return context.sample()


class _NeverRefills(DAPO):
    def __init__(self) -> None:
        super().__init__(max_rounds=1)


class _NoPenalty(DAPO):
    def __init__(self) -> None:
        super().__init__(overlong_buffer=0.0)


class _CountsCutReplies(DAPO):
    def __init__(self) -> None:
        super().__init__(mask_truncated=False)


class _DividesByEveryToken(DAPO):
    def loss_weights(self, episodes: Episodes, context: Context) -> PerToken:
        return (super().loss_weights(episodes, context) > 0) / episodes.mask.sum()


class _AveragesEachReply(DAPO):
    loss = GRPO.loss


class _ScriptedGroups(Context):
    """Its groups have the given rewards, in order, however many are asked for at a time."""

    def __init__(self, group: Episodes, context: Context, rewards: list[list[float]]) -> None:
        super().__init__(context.task, context.policy, prompts=3, group_size=len(group))
        self.groups = cycle(replace(group, rewards=r, success=r > 0) for r in torch.tensor(rewards))

    def sample(self, prompts: int | None = None) -> Episodes:
        if len(self.sampled) == 100:
            raise RuntimeError("it has sampled 100 times. Stop after eight rounds.")
        self.sampled.append(concatenate(list(islice(self.groups, prompts or self.prompts))))
        return self.sampled[-1]


def _collected(method: Any, context: Context, when: str) -> Results:
    batch = method.collect(context)
    if not isinstance(batch, Episodes):
        raise TypeError(f"`collect` must return episodes, not {type(batch).__name__}.")
    return {
        f"{when}, the number of replies sampled": torch.tensor(sum(map(len, context.sampled))),
        f"{when}, the number of groups in the batch": torch.tensor(len(batch.group_ids.unique())),
        f"{when}, the batch's list of rewards": batch.rewards,
    }


def _trial(method: Any) -> Results:
    written, context = written_chains()
    some, none = (
        _ScriptedGroups(written.select(slice(3)), context, r) for r in (_SOME_DEAD, _ALL_DEAD)
    )
    episodes = replace(  # Each group now has short replies and long ones, and one is cut off.
        written.select([0, 3, 1, 4, 2, 5]),
        episode_ids=written.episode_ids,
        group_ids=written.group_ids,
        truncated=torch.arange(6) == 5,
        max_tokens=int(written.lengths.max()) + 2,
    )
    weights = method.loss_weights(episodes, context)
    return {
        **_collected(method, some, "With some groups dead"),
        **_collected(method, none, "With every group dead"),
        "The credit": credit_of(method, episodes, context),
        "The weight, times 100,": 100 * weights if isinstance(weights, Tensor) else weights,
    }


WHOLE = Assembly(
    YourDAPO,
    _trial,
    {
        "The dead groups are still in your batch. Drop them, and sample more.": _KeepsDeadGroups,
        "You drop the dead groups, but do not sample others in their place.": _NeverRefills,
        "The length penalty is missing. Add it to the rewards before you standardise.": _NoPenalty,
        "A reply that was cut off still counts. Give its tokens no weight.": _CountsCutReplies,
        "Your weights sum to less than 1. Divide by the tokens that count.": _DividesByEveryToken,
        "That is GRPO's average. Give every token that counts the same weight.": _AveragesEachReply,
    },
)
