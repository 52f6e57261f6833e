"""11 · GiGPO: the exercises' answers, and the mistakes that get a hint."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, tensor

from course.chapters.assembly import Assembly, Results, credit_of, played_errands
from course.chapters.exercise import Exercise, noise
from course.credit import Context, Timeline
from course.credit.gigpo import GiGPO
from course.episodes import Episodes, PerToken
from course.functional.gae import discounted_sums
from course.functional.gigpo import anchor_groups, episode_advantages, step_advantages
from course.functional.groups import centred, group_sizes, group_sum


class YourGiGPO(GiGPO):
    def __init__(self, omega: float = 1.0, gamma: float = 0.95) -> None:
        super().__init__(gamma, omega)

    def parts(self, episodes: Episodes, context: Context) -> tuple[Tensor, Tensor, Tensor]:
        turns = Timeline(episodes)
        returns = discounted_sums(turns.rewards, self.gamma)[turns.mask]
        step = GiGPO(self.gamma, episode_weight=0).credit(episodes, context)[:, 0]
        return returns, step, GiGPO(self.gamma, self.omega).credit(episodes, context)[:, 0]

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return self.parts(episodes, context)[2][:, None] * episodes.mask


class _Undiscounted(YourGiGPO):
    def parts(self, episodes: Episodes, context: Context) -> tuple[Tensor, Tensor, Tensor]:
        return YourGiGPO(self.omega, 1.0).parts(episodes, context)


class _NoWeight(YourGiGPO):
    def parts(self, episodes: Episodes, context: Context) -> tuple[Tensor, Tensor, Tensor]:
        return YourGiGPO(1.0, self.gamma).parts(episodes, context)


class _StepsAlone(YourGiGPO):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return self.parts(episodes, context)[1][:, None] * episodes.mask


class _AcrossProblems(YourGiGPO):
    def parts(self, episodes: Episodes, context: Context) -> tuple[Tensor, Tensor, Tensor]:
        returns, own, total = super().parts(episodes, context)
        step = super().parts(replace(episodes, group_ids=0 * episodes.group_ids), context)[1]
        return returns, step, total + self.omega * (step - own)


def _trial(method: Any) -> Results:
    episodes, context = played_errands()
    method.omega, method.gamma = 0.5, 0.9
    returns, step, total = method.parts(episodes, context)
    return {
        "The credit": credit_of(method, episodes, context),
        "The return": returns,
        "The step advantage": step,
        "The total": total,
    }


WHOLE = Assembly(
    YourGiGPO,
    _trial,
    {
        "Your returns are not discounted. Use `self.gamma`.": _Undiscounted,
        "The step advantage needs its weight, `self.omega`.": _NoWeight,
        "Your credit is the step advantage alone. Use the total.": _StepsAlone,
        "You matched turns across problems. An anchor group lies within one.": _AcrossProblems,
    },
)


def _same(ids: Tensor) -> Tensor:
    return ids[:, None] == ids


def _same_anchor(observations: Tensor, problems: Tensor) -> Tensor:
    return _same(anchor_groups(observations.tolist(), problems.tolist()))


def _ids(together: Tensor) -> Tensor:
    return together.long().argmax(dim=1)


def _turn_baseline(scores: Tensor, lengths: Tensor) -> Tensor:
    each = scores.repeat_interleave(lengths)
    ids = torch.zeros(len(each), dtype=torch.long)
    return each[0] - episode_advantages(each, ids, ids == 0, "mean_norm")[0]


_TOGETHER = _same(tensor([0, 1, 0, 2, 0, 2]))


EXERCISES = {
    "discounted_returns": Exercise(
        discounted_sums,
        [(tensor([[0.0, 0.0, 1.0]]), 0.5), (noise(3, 5), 0.9)],
        {
            "You discounted from the start of the episode. Each turn counts from itself, so its "
            "own reward has weight 1.": lambda rewards, gamma: (
                discounted_sums(rewards, gamma) * gamma ** torch.arange(rewards.shape[1])
            ),
            "You summed the rewards that came before each turn. Work backwards from the end.": (
                lambda rewards, gamma: discounted_sums(rewards.flip(1), gamma).flip(1)
            ),
            "You left out the discount.": lambda rewards, gamma: discounted_sums(rewards, 1.0),
        },
    ),
    "same_anchor": Exercise(
        _same_anchor,
        [
            (tensor([5, 6, 5]), tensor([0, 0, 1])),
            (tensor([1, 2, 1, 3, 1, 2, 2, 1]), tensor([0, 0, 0, 0, 1, 1, 1, 0])),
        ],
        {
            "You matched turns from different problems. The same words in another house are "
            "another state.": lambda observations, problems: _same(observations),
            "Every turn belongs to its own group, so the diagonal must be true.": (
                lambda observations, problems: _same_anchor(observations, problems).fill_diagonal_(
                    False
                )
            ),
        },
    ),
    "anchor_advantages": Exercise(
        lambda returns, together, divide: step_advantages(
            returns, _ids(together), "mean_std_norm" if divide else "mean_norm"
        ),
        [
            (tensor([1.0, 0.5, 0.0]), _same(tensor([0, 1, 0])), False),
            (noise(6), _TOGETHER, False),
            (noise(6, seed=1), _TOGETHER, True),
            (torch.full((7,), 9.025), _same(torch.zeros(7)), True),
        ],
        {
            "A turn that is alone in its group came out as NaN. It has nothing to be compared "
            "with, and gets 0: clamp the size minus 1.": lambda returns, together, divide: (
                step_advantages(
                    returns, _ids(together), "mean_std_norm" if divide else "mean_norm"
                ).masked_fill(divide & (together.sum(dim=1) == 1), torch.nan)
            ),
            "You divided the squares by the group's size. Divide by the size minus 1, as GRPO "
            "does.": lambda returns, together, divide: (
                step_advantages(returns, _ids(together))
                * (1 - 1 / group_sizes(_ids(together)).clamp(min=2)) ** -0.5
                if divide
                else step_advantages(returns, _ids(together), "mean_norm")
            ),
            "You subtracted the mean of all the turns. Each anchor group has its own mean.": (
                lambda returns, together, divide: (
                    centred(returns, _ids(together) * 0) / (returns.std() if divide else 1)
                )
            ),
            "You never divide. When `divide` is true, use the group's standard deviation.": (
                lambda returns, together, divide: (
                    returns - group_sum(returns, _ids(together)) / together.sum(dim=1)
                )
            ),
        },
    ),
    "both_levels": Exercise(
        lambda episode, step, omega: episode[:, None] + omega * step,
        [
            (tensor([1.0, -1.0]), tensor([[0.5, 0.0], [-0.5, 0.0]]), 2.0),
            (noise(3), noise(3, 4), 0.3),
        ],
        {
            "You mixed the levels with weights 1 − ω and ω. The episode's advantage always has "
            "weight 1.": lambda episode, step, omega: (1 - omega) * episode[:, None] + omega * step,
            "ω weighs the step advantage, not the episode's.": (
                lambda episode, step, omega: omega * episode[:, None] + step
            ),
        },
    ),
    "baseline_over_turns": Exercise(
        _turn_baseline,
        [(tensor([10.0, 0.0, 10.0]), tensor([4, 2, 2])), (noise(4), tensor([1, 5, 2, 3]))],
        {
            "That is the paper's baseline, in which each episode counts once. In the code it "
            "counts once for each of its turns.": lambda scores, lengths: scores.mean(),
            "You weighted by length, but divided by the number of episodes. Divide by the number "
            "of turns.": lambda scores, lengths: (scores * lengths).mean(),
        },
    ),
    "YourGiGPO": WHOLE,
}
