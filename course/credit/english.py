"""Credit on the benchmark in English. What was recorded is replayed, so nothing is downloaded."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from course.credit.context import Context, Cost
from course.credit.functions import Batch, as_method, batch_of
from course.credit.method import checked_per_token
from course.episodes import Episodes, PerToken
from course.errors import CourseError, DoesNotApply, look_up
from course.functional.agentprm import agentprm_advantages
from course.functional.distillation import distillation_advantages
from course.functional.gae import gae
from course.functional.grpo import grpo_advantages
from course.functional.rredcot import potential_advantages, redistributed_advantages
from course.functional.tensors import step_lengths, step_sums, to_tokens
from course.functional.vineppo import vineppo_advantages
from course.policies.language import LanguagePolicy
from course.policies.loading import load_language_policy
from course.policies.prefixes import Prefixes
from course.tasks.questions.stories import LongStories, Stories
from course.truth.english import ENGLISH, REFERENCE_ROLLOUTS, English, load_english

FURTHER = "The benchmark holds {} further rollouts from before each step."


class _UnloadedPolicy:
    """The recorded model. It is loaded only if an estimator really uses it."""

    device = torch.device("cpu")
    engine = None

    def __init__(self, name: str) -> None:
        self.name = name

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return LanguagePolicy  # So it passes for one, without being loaded.

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(_loaded(self.name), name)


@cache
def _loaded(name: str) -> LanguagePolicy:
    return load_language_policy(name, device="cpu", precision="float32")


class RecordedContext(Context):
    """Answers from the recording where it can. The reference's own rollouts are never given."""

    def __init__(self, english: English) -> None:
        task = LongStories() if english.about["recipe"]["is_long"] else Stories()
        policy: Any = _UnloadedPolicy(english.about["model"])
        super().__init__(task, policy, len(english.groups), len(english.groups[0].completions))
        self._english = english

    def recorded(self, episodes: Episodes, name: str) -> Tensor:
        if name not in self._english.flat and name in load_english().flat:
            raise DoesNotApply(f"It reads {name}, which was not recorded for these completions.")
        values = self._english.recorded(name)[episodes.episode_ids]
        if values.isnan().any():
            raise CourseError(f"{name} was not recorded for the training split.")
        reader = "potentials" if name.startswith("potentials") else name.removesuffix("_hidden")
        per_token = self._english.about["costs"].get(reader, {"per_token": 0})["per_token"]
        self.cost.scored_tokens += round(per_token * int(episodes.mask.sum()))
        return values

    def hidden_states(self, episodes: Episodes) -> Tensor:
        return self.recorded(episodes, "hidden_states")

    def rollouts(
        self, episodes: Episodes, prefixes: Prefixes, count: int, max_new_tokens: int | None = None
    ) -> Tensor:
        distinct, places = prefixes.merged(episodes)
        rows = episodes.episode_ids[distinct.rows].tolist()
        rewards = []
        for row, position in zip(rows, distinct.positions.tolist(), strict=True):
            states = {state.position: state for state in self._english.completions[row].states}
            if position not in states:
                raise CourseError("The benchmark has rollouts only from the start of each step.")
            further = states[position].outcomes[REFERENCE_ROLLOUTS:]
            if count > len(further):
                raise CourseError(f"{FURTHER.format(len(further))} Ask for no more than that.")
            rewards.append([float(digit) for digit in further[:count]])
            self.cost.generated_tokens += round(count * states[position].mean_length)
        return torch.tensor(rewards)[places]


def batch_in_english(split: str = "development", folder: str | Path = ENGLISH) -> Batch:
    """A whole split, as a function of a batch receives it."""
    english = load_english(split, folder)
    return batch_of(english.episodes, RecordedContext(english))


def credit_in_english(method: Any, english: English) -> tuple[PerToken, Cost]:
    """A method's advantages, and their cost. It is shown the episodes, and not the reference."""
    context = RecordedContext(english)
    method = as_method(method)
    episodes = english.episodes.select(slice(None))  # A copy, which it may change.
    credit = method.credit(episodes, context)
    return checked_per_token("The credit", credit, english.episodes), context.cost


# The course's own methods. Their critics were fitted, and their scores read, when recording.


def _grpo(batch: Batch) -> Tensor:
    return grpo_advantages(batch.rewards, batch.group_ids, batch.completion_mask)


def _vineppo(batch: Batch, rollouts: int = 9) -> Tensor:
    rewards = batch.rollout_rewards(rollouts)
    return vineppo_advantages(rewards, batch.rewards, batch.completion_mask, batch.step_ids)


def _critic(name: str, batch: Batch, lam: float = 1.0) -> Tensor:
    return gae(batch.rewards, batch.recorded(name), batch.completion_mask, lam=lam)


def _by_step(batch: Batch, name: str) -> tuple[Tensor, Tensor]:
    """A recorded quantity that is constant within a step, and the mask of the steps."""
    lengths = step_lengths(batch.step_ids, batch.completion_mask)
    sums = step_sums(batch.recorded(name), batch.step_ids, batch.completion_mask)
    return sums / lengths.clamp(min=1), lengths > 0


def _agentprm(batch: Batch, per_turn: bool = False) -> Tensor:
    scores, step_mask = _by_step(batch, "prm_scores")
    advantages = agentprm_advantages(scores, batch.group_ids, step_mask, per_turn)
    return to_tokens(advantages, batch.step_ids, batch.completion_mask)


def _rredcot(batch: Batch, score: str = "mean", share_advantage: bool = True) -> Tensor:
    potentials, _ = _by_step(batch, f"potentials_{score}")
    steps = batch.step_ids, batch.completion_mask
    if share_advantage:
        return redistributed_advantages(potentials, batch.rewards, _grpo(batch)[:, 0], *steps)
    return potential_advantages(potentials, batch.rewards, *steps)


def _delta(batch: Batch, proxy: str = "own_row") -> Tensor:
    return batch.recorded(look_up("proxy", proxy, {"own_row": "delta", "hidden": "delta_hidden"}))


def _distill(batch: Batch) -> Tensor:
    teacher = batch.recorded("teacher_logprobs")
    return distillation_advantages(teacher, batch.logprobs, batch.completion_mask)


def _entropy(batch: Batch) -> Tensor:
    """GRPO's advantage, weighted by how unsure the model was of each token."""
    return _grpo(batch) * batch.recorded("entropies")


def _first_step(batch: Batch) -> Tensor:
    """A control that reads nothing: all of the outcome goes to the first step."""
    return (2 * batch.rewards[:, None] - 1) * (batch.step_ids == 0)


def _random(batch: Batch) -> Tensor:
    steps = torch.randn(batch.step_ids.shape, generator=torch.Generator().manual_seed(0))
    return to_tokens(steps, batch.step_ids, batch.completion_mask)


STORED: dict[str, Callable[..., Tensor]] = {
    "grpo": _grpo,
    "vineppo": _vineppo,
    "ppo": partial(_critic, "ppo_values"),
    "sp3o": partial(_critic, "sp3o_values"),
    "agentprm": _agentprm,
    "rredcot": _rredcot,
    "delta": _delta,
    "distill": _distill,
    "entropy": _entropy,
    "first_step": _first_step,
    "random": _random,
}
