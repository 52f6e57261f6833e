"""11b · Lab: an agent with a tool: its own figures and widgets."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from html import escape
from itertools import compress, groupby
from typing import Any

import torch
from torch import Tensor

from course.chapters.experiments.lab_tool_agent import CALL, COLOURS, MAX_MOVES, opening
from course.credit import Context
from course.credit.method import Method
from course.episodes import Episodes
from course.policies import LanguagePolicy
from course.tasks.house import DOORS, House
from course.training.trl.script_episodes import Sampled, episodes_of, turns_of
from course.truth import Truth
from course.views import Html, Lens, captioned, scene
from course.views.lenses.scenes import ShownEpisode

OWN = "background: #cfe6f5; color: #111"


def who_wrote_what(tokenizer: Any, attempt: Sampled, caption: str) -> Html:
    runs = groupby(zip(attempt.completion, attempt.is_own, strict=True), key=lambda pair: pair[1])
    texts = [(own, escape(tokenizer.decode([t for t, _ in run]))) for own, run in runs]
    body = "".join(f'<b style="{OWN}">{text}</b>' if own else text for own, text in texts)
    return captioned(f'<pre style="white-space: pre-wrap">{body}</pre>', caption)


def door_chances(policy: LanguagePolicy, room: str) -> list[float]:
    """As the model would choose if it began in this room."""
    prompt = policy.encode(opening(policy.tokenizer, House().reset(room)))
    calls = [policy.encode(CALL.format(door)) for door in COLOURS]
    return policy.as_samples([prompt] * len(calls), calls).logprobs.sum(dim=1).softmax(0).tolist()


def room_values(chances: Mapping[str, Sequence[float]], moves: int) -> list[dict[str, float]]:
    """The probability of reaching the garden from each room, with 0, 1, ... moves left."""
    values = [{room: float(room == "garden") for room in DOORS}]
    for _ in range(moves):
        after = {room: [values[-1][DOORS[room][door]] for door in COLOURS] for room in DOORS}
        pairs = {room: zip(chances[room], after[room], strict=True) for room in DOORS}
        values.append({room: sum(p * value for p, value in pairs[room]) for room in DOORS})
    return values


def _truth(policy: LanguagePolicy, episodes: Episodes, rooms: Sequence[str]) -> Truth:
    """It assumes that the model looks only at its room. A move's credit goes to the door's name."""
    table = room_values({room: door_chances(policy, room) for room in DOORS}, MAX_MOVES)
    values, advantages = torch.zeros(2, *episodes.mask.shape)
    for row, pieces in enumerate(policy.pieces(None, episodes)):  # type: ignore[arg-type]
        room, left = rooms[row], MAX_MOVES - int(episodes.turns[row])
        values[row] = table[left][room]
        for t in [t for t, piece in enumerate(pieces) if piece in COLOURS and left][:1]:
            values[row, t + 1 :] = after = table[left - 1][DOORS[room][pieces[t]]]
            advantages[row, t] = after - table[left][room]
    return Truth("near-exact", values * episodes.mask, advantages)


def as_episodes(trainer: Any, group: Sequence[Sampled]) -> tuple[Episodes, Context]:
    """One group, as the trainer shows it to a method."""
    task, policy = trainer.feed.task, trainer.feed.policy
    episodes = episodes_of(group, turns_of(group, len(group)), len(group), policy)
    return episodes, Context(task, policy, 1, len(group))


def lens_on(
    episodes: Episodes, context: Context, methods: Mapping[str, Method], number: int, caption: str
) -> Lens:
    assert episodes.observations and isinstance(context.policy, LanguagePolicy)
    credits: dict[str, Tensor] = {name: m.credit(episodes, context) for name, m in methods.items()}
    rooms, room = [], ""
    for seen in episodes.observations:  # After a faulty call, the room is still the last one.
        rooms.append(room := [room, *re.findall(r"You are in the (\w+)", seen)][-1])
    brief = replace(episodes, observations=tuple(f"In the {room}." for room in rooms))
    truth = _truth(context.policy, episodes, rooms)
    whole = scene(context.task, context.policy, brief, credits, truth)
    in_short = [replace(_without_boilerplate(one), focus=0) for one in whole.episodes]
    return Lens({"": replace(whole, episodes=in_short)}, caption, episode=number)


def _without_boilerplate(completion: ShownEpisode) -> ShownEpisode:
    """Of each call, only the name of the door is kept."""
    is_kept = [not any(mark in piece for mark in "{}<") for piece in completion.pieces]

    def kept(values: list[Any]) -> list[Any]:
        return list(compress(values, is_kept))

    return replace(
        completion,
        pieces=kept(completion.pieces),
        credits={name: kept(credit) for name, credit in completion.credits.items()},
        truth=kept(completion.truth),
        values=kept(completion.values),
        probabilities=kept(completion.probabilities),
        known=sum(is_kept),
        seen={sum(is_kept[:t]): seen for t, seen in completion.seen.items() if any(is_kept[t:])},
    )
