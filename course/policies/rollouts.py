"""Episodes as they might have been: finished afresh from the middle, or changed otherwise."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from course.episodes import Episodes, PerRow
from course.errors import CourseError, require_whole
from course.functional.tensors import require_finite
from course.plumbing.limits import MAX_TOKENS, require_room
from course.policies.base import Policy
from course.policies.batches import pad_rows, unpadded
from course.policies.language import LanguagePolicy
from course.policies.prefixes import Prefixes
from course.policies.sampler import sample_rollouts
from course.policies.tabular import TabularPolicy
from course.tasks import RestorableTask, SingleTurnTask, TabularTask, Task, TeamTask, TextTask
from course.tasks.team import PASS


@dataclass(frozen=True, eq=False)
class Rollouts:
    rewards: Float[Tensor, "prefixes count"]  # Earned after the prefix.
    lengths: Int[Tensor, "prefixes count"]  # Tokens or actions sampled.
    turns: Int[Tensor, "prefixes count"] | None = None  # Played, in a task of several.


def require_resumable(task: Task) -> None:
    """Refuse a task that cannot go back to the start of a turn."""
    if not isinstance(task, RestorableTask):
        raise CourseError(
            f"Branching restarts from the middle of an episode, but {type(task).__name__} cannot "
            "be restored to an earlier turn. Use a task that can, such as text_world. Rollouts "
            "also work on any single-turn or tabular task."
        )
    task.require_restorable()


def require_restorable(task: Task) -> None:
    if not isinstance(task, SingleTurnTask | TabularTask):
        require_resumable(task)


def roll_out(
    task: Task,
    policy: Policy,
    episodes: Episodes,
    prefixes: Prefixes,
    count: int,
    seed: int,
    max_new_tokens: int | None = None,
) -> Rollouts:
    """`count` independent rollouts of each prefix. One that is cut short is graded as it stands."""
    require_restorable(task)
    require_whole("The number of rollouts", count, 1)
    require_room(len(prefixes) * count, episodes.max_tokens)
    if max_new_tokens is not None:
        require_whole("max_new_tokens", max_new_tokens, 1, MAX_TOKENS)
    prefixes.require_inside(episodes)
    if not len(prefixes):
        return Rollouts(torch.zeros(0, count), torch.zeros(0, count, dtype=torch.long))
    each = prefixes.select(torch.arange(len(prefixes)).repeat_interleave(count))
    if isinstance(task, RestorableTask):
        found = _finish_dialogues(task, policy, episodes, each, seed, max_new_tokens)
        return Rollouts(*(part.view(-1, count) for part in found))
    finish = _finish_walks if isinstance(task, TabularTask) else _finish_completions
    rewards, lengths = finish(task, policy, episodes, each, seed, max_new_tokens)
    require_finite("A rollout's reward", rewards, "Make the task grade every reply with a number.")
    return Rollouts(rewards.view(-1, count), lengths.view(-1, count))


def _finish_completions(
    task: Task, policy: Policy, episodes: Episodes, each: Prefixes, seed: int, budget: int | None
) -> tuple[Tensor, Tensor]:
    assert isinstance(task, SingleTurnTask) and isinstance(policy, LanguagePolicy)
    assert episodes.problems is not None
    completions = sample_rollouts(policy.model, episodes, each, policy.end_ids, seed, budget)
    rng = random.Random(seed)
    rewards = [
        float(task.grade_with_luck(episodes.problems[row], policy.decode(tokens), rng).reward)
        for row, tokens in zip(each.rows.tolist(), completions, strict=True)
    ]
    lengths = torch.tensor([len(tokens) for tokens in completions])
    return torch.tensor(rewards), lengths - each.positions


def _finish_dialogues(
    task: Task, policy: Policy, episodes: Episodes, each: Prefixes, seed: int, budget: int | None
) -> tuple[Tensor, Tensor, Tensor]:
    assert isinstance(task, RestorableTask) and isinstance(policy, LanguagePolicy)
    assert episodes.problems is not None and episodes.snapshots is not None
    if each.positions.any() or budget is not None:
        raise CourseError(
            "A dialogue restarts at the beginning of a turn and is played to its end. "
            "Use prefixes at position 0, and no max_new_tokens."
        )
    rng = random.Random(seed)
    rows = each.rows.tolist()
    problems = [episodes.problems[row] for row in rows]
    dialogues = [task.resume(episodes.problems[row], episodes.snapshots[row], rng) for row in rows]
    endings = policy.finish(task, problems, dialogues, rng)
    parts = (endings.rewards, endings.lengths, torch.ones_like(endings.lengths))
    rewards, lengths, turns = (
        part.new_zeros(len(rows)).index_add(0, endings.episode_ids, part) for part in parts
    )
    return rewards, lengths, turns


def _finish_walks(
    task: Task, policy: Policy, episodes: Episodes, each: Prefixes, seed: int, budget: int | None
) -> tuple[Tensor, Tensor]:
    assert isinstance(task, TabularTask) and isinstance(policy, TabularPolicy)
    assert episodes.states is not None
    left = (task.horizon - each.positions).clamp(max=budget or task.horizon)
    path, actions = policy.walk(
        task, episodes.states[each.rows, each.positions], int(left.max()), seed
    )
    counts = (torch.arange(actions.shape[1]) < left[:, None]) & ~task.terminal[path[:, :-1]]
    rewards = task.rewards[path[:, :-1], actions, path[:, 1:]].float() * counts
    return rewards.sum(dim=1), counts.sum(dim=1)


def branch(task: Task, policy: Policy, episodes: Episodes, position: int, seed: int) -> Episodes:
    """Each row with a fresh rollout from `position` on. One that has ended by then is unchanged."""
    if isinstance(task, TabularTask):
        assert isinstance(policy, TabularPolicy) and episodes.states is not None
        path, actions = policy.walk(
            task, episodes.states[:, position], task.horizon - position, seed
        )
        path = torch.cat([episodes.states[:, :position], path], dim=1)
        actions = torch.cat([episodes.tokens[:, :position], actions], dim=1)
        return policy.episodes_along(task, path, actions, episodes.group_ids)
    assert isinstance(task, SingleTurnTask) and isinstance(policy, LanguagePolicy)
    completions = unpadded(episodes.tokens, episodes.mask)
    if len(rows := (episodes.lengths > position).nonzero()[:, 0]):
        prefixes = Prefixes(rows, torch.full_like(rows, position))
        rollouts = sample_rollouts(policy.model, episodes, prefixes, policy.end_ids, seed)
        for row, tokens in zip(rows.tolist(), rollouts, strict=True):
            completions[row] = tokens
    return policy.rewritten(task, episodes, completions, seed)


def with_hints(
    task: TextTask, policy: LanguagePolicy, episodes: Episodes, hints: Sequence[str]
) -> Episodes:
    """The same completions, to prompts that hold a hint. A tiny model needs its own prompt last."""
    pairs = zip(episodes.observations or (), hints, strict=True)
    texts = [
        f"{shown}\n{hint}" if policy.reads_english else f"{hint}\n{shown}" for shown, hint in pairs
    ]
    ids, mask = pad_rows([policy.encode_prompt(task, text) for text in texts], "left")
    return replace(episodes, prompt_ids=ids, prompt_mask=mask)


@torch.no_grad()
def play_without(
    task: TeamTask,
    policy: TabularPolicy,
    episodes: Episodes,
    present: Bool[Tensor, " roles"],
    respond: bool,
    seed: int,
) -> PerRow:
    """One fresh reward for each row, had the absent roles passed.

    The others repeat their messages or, if they may `respond`, choose again.
    """
    assert episodes.states is not None
    generator = torch.Generator().manual_seed(seed)
    table = policy.probabilities(task)
    state = episodes.states[:, 0]
    for role, said in enumerate(episodes.tokens.T):
        if not present[role]:
            said = torch.full_like(said, PASS)
        elif respond:
            said = torch.multinomial(table[state], 1, generator=generator)[:, 0]
        state = torch.multinomial(task.transitions[state, said], 1, generator=generator)[:, 0]
    return task.goal[state].float()
