"""05 · GRPO in practice: the exercises' answers, and the mistakes that get a hint."""

from dataclasses import replace
from itertools import cycle, islice
from typing import Any

import torch
from torch import Tensor, tensor

from course.chapters.assembly import Assembly, Results, credit_of, written_chains
from course.chapters.exercise import Exercise, noise
from course.chapters.shared_cases import (
    GROUPS,
    RAGGED,
    by_row,
    centred,
    sequence_average,
    token_average,
)
from course.credit import Context, rloo_advantages
from course.credit.episode_level.dapo import DAPO
from course.credit.episode_level.grpo import GRPO
from course.episodes import Episodes, PerToken, concatenate
from course.functional.dapo import overlong_penalty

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


class _CountsCutCompletions(DAPO):
    def __init__(self) -> None:
        super().__init__(mask_truncated=False)


class _DividesByEveryToken(DAPO):
    def loss_weights(self, episodes: Episodes, context: Context) -> PerToken:
        return (super().loss_weights(episodes, context) > 0) / episodes.mask.sum()


class _AveragesEachCompletion(DAPO):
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
        f"{when}, the number of completions sampled": torch.tensor(sum(map(len, context.sampled))),
        f"{when}, the number of groups in the batch": torch.tensor(len(batch.group_ids.unique())),
        f"{when}, the batch's list of rewards": batch.rewards,
    }


def _trial(method: Any) -> Results:
    written, context = written_chains()
    some, none = (
        _ScriptedGroups(written.select(slice(3)), context, r) for r in (_SOME_DEAD, _ALL_DEAD)
    )
    episodes = replace(  # Each group now has short completions and long ones, and one is cut off.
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
        "The zero-variance groups are still in your batch. Drop them, and sample "
        "more.": _KeepsDeadGroups,
        "You drop the zero-variance groups, but do not sample others in their "
        "place.": _NeverRefills,
        "The length penalty is missing. Add it to the rewards before you standardise.": _NoPenalty,
        "A completion that was cut off still counts. Give its tokens no "
        "weight.": _CountsCutCompletions,
        "Your weights sum to less than 1. Divide by the tokens that count.": _DividesByEveryToken,
        "That is GRPO's average. Give every token that counts the same "
        "weight.": _AveragesEachCompletion,
    },
)


EXERCISES = {
    "dead_group_chance": Exercise(
        lambda p, size: p**size + (1 - p) ** size,
        [(tensor([0.5, 0.9]), 2), (noise(5).sigmoid(), 7)],
        {
            "You counted the groups that all fail. Those that all succeed are dead too.": (
                lambda p, size: (1 - p) ** size
            ),
            "You counted the groups that all succeed. Those that all fail are dead too.": (
                lambda p, size: p**size
            ),
            "That is the chance of a mixed group, the opposite event.": (
                lambda p, size: 1 - p**size - (1 - p) ** size
            ),
        },
    ),
    "leave_one_out": Exercise(
        by_row(rloo_advantages),
        GROUPS,
        {
            "Your baseline includes the completion's own reward. Leave that one out.": centred,
            "You divided the others' total by G, but there are only G - 1 of them.": (
                lambda r: r - (r.sum(1, keepdim=True) - r) / r.shape[1]
            ),
            "That is the baseline. Subtract it from the reward.": (
                lambda r: (r.sum(1, keepdim=True) - r) / (r.shape[1] - 1)
            ),
        },
    ),
    "token_average": Exercise(
        token_average,
        RAGGED,
        {
            "That averages each completion first, as GRPO does. Pool all the "
            "tokens.": sequence_average,
            "You divided by every position, padding included. Divide by the real tokens.": (
                lambda x, mask: (x * mask).mean()
            ),
        },
    ),
    "length_penalty": Exercise(
        overlong_penalty,
        [(tensor([60, 80, 90, 100]), 100, 20), (torch.arange(0, 70, 6), 50, 16)],
        {
            "Short completions are getting a bonus. The penalty is never above zero.": (
                lambda n, limit, buffer: ((limit - buffer - n) / buffer).clamp(min=-1)
            ),
            "It keeps falling past the limit. Stop it at -1.": (
                lambda n, limit, buffer: ((limit - buffer - n) / buffer).clamp(max=0)
            ),
            "The sign is reversed. This is added to the reward, so it must be negative.": (
                lambda n, limit, buffer: -overlong_penalty(n, limit, buffer)
            ),
        },
    ),
    "YourDAPO": WHOLE,
}
