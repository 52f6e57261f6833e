"""Other ways in which an episode could have ended, as text."""

import random
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

import torch

from course.episodes import Episodes
from course.errors import CourseError
from course.policies import LanguagePolicy, Policy, Prefixes
from course.policies.rollouts import branch, require_restorable
from course.policies.sampler import sample_rollouts
from course.tasks import RestorableTask, SingleTurnTask, Task
from course.views.lenses.scenes import Rollout


def turn_starts(episode: Episodes) -> list[int]:
    return [0, *accumulate(episode.lengths.tolist())][:-1]


def can_branch(task: Task) -> bool:
    try:
        require_restorable(task)
    except CourseError:
        return False
    return True


def rollouts_from(
    task: Task, policy: Policy, episode: Episodes, places: Sequence[int], count: int
) -> dict[int, list[Rollout]]:
    """A place counts the episode's tokens. In a dialogue, it must be the start of a turn."""
    if not places:
        return {}
    is_dialogue = isinstance(task, RestorableTask)
    finish = (
        _dialogues if is_dialogue else _completions if isinstance(task, SingleTurnTask) else _walks
    )
    each = [place for place in places for _ in range(count)]
    tallies = {place: Counter[tuple[str, bool]]() for place in places}
    for place, rollout in zip(each, finish(task, policy, episode, each), strict=True):
        tallies[place][rollout] += 1
    return {
        place: [Rollout(*rollout, times) for rollout, times in tally.most_common()]
        for place, tally in tallies.items()
    }


Finished = list[tuple[str, bool]]


def _completions(task: Task, policy: Policy, episode: Episodes, places: list[int]) -> Finished:
    assert isinstance(task, SingleTurnTask) and isinstance(policy, LanguagePolicy)
    assert episode.problems
    prefixes = Prefixes(torch.zeros(len(places), dtype=torch.long), torch.tensor(places))
    completions = sample_rollouts(policy.model, episode, prefixes, policy.end_ids, seed=0)
    return [
        (
            "".join(policy.decode_each(completion)[place:]),
            bool(task.grade(episode.problems[0], policy.decode(completion)).success),
        )
        for place, completion in zip(places, completions, strict=True)
    ]


def _walks(task: Task, policy: Policy, episode: Episodes, places: list[int]) -> Finished:
    found = []
    for place, count in Counter(places).items():
        walks = branch(task, policy, episode.select([0] * count), place, seed=place)
        rows = zip(policy.token_texts(task, walks), walks.success.tolist(), strict=True)
        found += [("".join(f"{a} " for a in actions[place:]), solved) for actions, solved in rows]
    return found


def _dialogues(task: Task, policy: Policy, episode: Episodes, places: list[int]) -> Finished:
    assert isinstance(task, RestorableTask) and isinstance(policy, LanguagePolicy)
    assert episode.problems and episode.snapshots
    problem, rng, starts = episode.problems[0], random.Random(0), turn_starts(episode)
    resumed = [task.resume(problem, episode.snapshots[starts.index(p)], rng) for p in places]
    played = policy.finish(task, [problem] * len(places), resumed, rng)
    texts, solved = [""] * len(places), played.per_episode(played.success).tolist()
    rows = zip(played.episode_ids.tolist(), played.tokens, played.mask, strict=True)
    for number, tokens, mask in rows:
        texts[number] += "".join(policy.decode_each(tokens[mask].tolist()))
    return list(zip(texts, map(bool, solved), strict=True))
