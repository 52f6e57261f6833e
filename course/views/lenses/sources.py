"""Scenes from a task's episodes, from plain tokens, and from the benchmark in English."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from course.credit.context import Context
from course.credit.functions import as_method
from course.credit.method import Method, checked_per_token
from course.episodes import Episodes, PerToken
from course.errors import CourseError
from course.functional.tensors import require_finite, require_shape
from course.policies.base import Policy
from course.tasks import Task
from course.tasks.environments import CannotReplay
from course.tasks.tabular import TabularTask
from course.tasks.text import RestorableTask, SingleTurnTask, TextTask
from course.training.transcripts import Transcript
from course.truth.english import REFERENCE_ROLLOUTS, English
from course.truth.exact import Truth
from course.truth.solvers import solver_for, true_credit
from course.views.lenses.rollouts import can_branch, rollouts_from, turn_starts
from course.views.lenses.scenes import (
    Rollout,
    Scene,
    ShownEpisode,
    about_the_reference,
    rounded,
    with_step_values,
)

MAX_SHOWN = 8
ROLLOUTS = 8  # From each place.
MAX_PLACES = 12  # Of each kind: steps, and single tokens that have rollouts before and after.
SURE = 0.97
Credit = PerToken | Method | Callable[..., Tensor]


@torch.no_grad()
def scene(
    task: Task,
    policy: Policy,
    episodes: Episodes,
    credits: Mapping[str, Credit],
    truth: Truth | None = None,
    shown: Sequence[int] | None = None,
    rollouts: int = ROLLOUTS,
    labels: Sequence[str] | None = None,
) -> Scene:
    """`shown` numbers the episodes. Where the truth cannot be computed, rollouts estimate it."""
    if not credits:
        raise CourseError("The lens needs the credit of at least one method.")
    given = {name: _credit(name, c, task, policy, episodes) for name, c in credits.items()}
    if truth is None and _is_computable(task, policy):
        truth = true_credit(task, policy, episodes)
    rollouts *= can_branch(task)
    numbers = range(min(episodes.count, MAX_SHOWN)) if shown is None else shown
    try:
        found = [_shown(task, policy, episodes, n, given, truth, rollouts) for n in numbers]
    except CannotReplay:
        return scene(task, policy, episodes, given, truth, shown, 0, labels)
    if labels:
        found = [replace(one, label=label) for one, label in zip(found, labels, strict=True)]
    group = episodes.group_ids[episodes.episode_ids == numbers[0]][0]
    size = episodes.select(episodes.group_ids == group).count
    caption = f"These are {len(found)} of a group of {size}." if len(found) < size else ""
    is_table = isinstance(task, TabularTask)
    if truth:
        about = f"The truth is each token's {truth.kind} advantage, Q − V."
        return Scene(found, f"true ({truth.kind})", is_table, about, caption)
    if not rollouts:
        return Scene(found, "", is_table, "", f"{caption} The truth is unknown here.".strip())
    return Scene(found, "reference", is_table, about_the_reference(rollouts), caption, True)


def _shown(
    task: Task,
    policy: Policy,
    episodes: Episodes,
    number: int,
    credits: dict[str, PerToken],
    truth: Truth | None,
    rollouts: int,
) -> ShownEpisode:
    rows = episodes.episode_ids == number
    episode = episodes.select(rows)
    mask = episodes.mask & rows[:, None]
    observations = episode.observations or ("",)
    if isinstance(task, TextTask):
        observations = tuple(map(task.latest_observation, observations))
    is_dialogue = not isinstance(task, SingleTurnTask | TabularTask)
    places = _places(task, episode, truth.advantages[mask] if truth else None) if rollouts else []
    ended = rollouts_from(task, policy, episode, places, rollouts)
    tallies = {at: (sum(r.times * r.solved for r in own), rollouts) for at, own in ended.items()}
    shown = ShownEpisode(
        label=str(number + 1),
        prompt="" if is_dialogue else observations[0].strip(),
        reward=round(float(episode.returns[0]), 3),
        solved=bool(episode.success[0]),
        pieces=[piece for row in policy.pieces(task, episode) for piece in row],
        credits={name: rounded(credit[mask]) for name, credit in credits.items()},
        probabilities=rounded(episodes.logprobs[mask].exp()),
        seen=dict(zip(turn_starts(episode), observations, strict=True)) if is_dialogue else {},
        rollouts=ended,
        tallies=tallies,
    )
    if truth:
        lost = 0 if truth.off_script is None else int(truth.off_script[mask].sum())
        values = rounded(truth.values[mask])
        return replace(
            shown, truth=rounded(truth.advantages[mask]), values=values, known=len(values) - lost
        )
    shares = [successes / count for successes, count in tallies.values()]
    return with_step_values(shown, places, shares, float(shown.solved)) if places else shown


def _credit(name: str, credit: Credit, task: Task, policy: Policy, episodes: Episodes) -> PerToken:
    if isinstance(credit, Method) or callable(credit):
        groups = len(episodes.group_ids.unique())
        context = Context(task, policy, groups, episodes.count // groups)
        with torch.enable_grad():
            credit = as_method(credit).credit(episodes, context)
    return checked_per_token(f"The credit of {name}", credit, episodes)


def _is_computable(task: Task, policy: Policy) -> bool:
    try:
        solver_for(task, policy)
    except CourseError:
        return False
    return True


def _places(task: Task, episode: Episodes, advantages: Tensor | None) -> list[int]:
    """Where to start rollouts: before each step, and around the choices that mattered most."""
    length = int(episode.lengths.sum())
    if isinstance(task, RestorableTask):
        return turn_starts(episode)
    if isinstance(task, TabularTask):
        return list(range(length))
    steps = episode.step_starts[0][episode.step_lengths[0] > 0].tolist()
    if advantages is None:
        return steps[:: math.ceil(len(steps) / MAX_PLACES)]
    unsure = (episode.logprobs[episode.mask].exp() < SURE).nonzero()[:, 0]
    choices = unsure[advantages[unsure].abs().argsort(descending=True, stable=True)[:MAX_PLACES]]
    return sorted({*steps, *choices.tolist(), *(choices + 1).tolist()} - {length})


def scene_of_tokens(
    tokens: Sequence[str], credits: Mapping[str, Any], prompt: str = "", reward: float | None = None
) -> Scene:
    """`tokens` join up into the text. Each credit has a number for each of them."""
    if isinstance(tokens, str) or not tokens or not all(isinstance(t, str) for t in tokens):
        raise CourseError("Give the tokens as a list of strings, with at least one in it.")
    numbers = {}
    for name, credit in credits.items():
        values = torch.as_tensor(credit).detach().float().cpu()
        require_shape(f"The credit of {name}", values, (len(tokens),), "one for each token")
        require_finite(f"The credit of {name}", values, "Give every token a number.")
        numbers[name] = rounded(values)
    return Scene([ShownEpisode("1", prompt, reward, (reward or 0) > 0, list(tokens), numbers)])


def scenes_of_transcripts(transcripts: Sequence[Transcript], name: str) -> dict[str, Scene]:
    """One for each group of each step."""
    groups = defaultdict(list)
    for transcript in transcripts:
        where = [
            f"{key} {transcript[key]}" for key in ("step", "weights", "group") if key in transcript
        ]
        groups[", ".join(where)].append(transcript)

    def shown(number: int, transcript: Transcript) -> ShownEpisode:
        turns = transcript["turns"]
        starts = itertools.accumulate((len(turn["tokens"]) for turn in turns), initial=0)
        credit = [x for t in turns for x in t.get("credit", [0.0] * len(t["tokens"]))]
        return ShownEpisode(
            label=str(number),
            prompt=turns[0]["prompt"].strip() if len(turns) == 1 else "",
            reward=transcript["reward"],
            solved=transcript["success"],
            pieces=[piece for turn in turns for piece in turn["tokens"]],
            credits={name: credit},
            seen={at: t["prompt"] for at, t in zip(starts, turns, strict=False) if len(turns) > 1},
        )

    return {
        label: Scene(
            [shown(i, transcript) for i, transcript in enumerate(own[:MAX_SHOWN], start=1)],
            caption=f"These are {MAX_SHOWN} of {len(own)}." if len(own) > MAX_SHOWN else "",
        )
        for label, own in groups.items()
    }


def scene_in_english(english: English, problem: int, credits: Mapping[str, PerToken]) -> Scene:
    """One problem of the benchmark. Each credit covers all of `english`."""
    episodes = english.episodes
    found = []
    for number, row in enumerate((episodes.group_ids == problem).nonzero()[:, 0].tolist(), 1):
        completion = english.completions[row]
        states = completion.states
        tallies = {
            s.position: (s.outcomes[:REFERENCE_ROLLOUTS].count("1"), REFERENCE_ROLLOUTS)
            for s in states
        }
        shown = ShownEpisode(
            label=str(number),
            prompt=english.groups[problem].question.text,
            reward=completion.reward,
            solved=completion.reward > 0,
            pieces=completion.pieces,
            credits={name: rounded(c[row, episodes.mask[row]]) for name, c in credits.items()},
            probabilities=rounded(episodes.logprobs[row, episodes.mask[row]].exp()),
            rollouts={
                s.position: [Rollout(text, won, 1) for text, won in s.examples] for s in states
            },
            tallies=tallies,
        )
        values = english.values[row, : len(states)].tolist()
        found.append(with_step_values(shown, list(tallies), values, completion.reward))
    answer = f"The right answer is {english.groups[problem].question.answer}."
    return Scene(found, "reference", False, about_the_reference(REFERENCE_ROLLOUTS), answer, True)
