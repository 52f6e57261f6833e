"""Episodes as they might have been: with another ending, another prompt, or a teammate absent."""

import copy
from collections.abc import Sequence
from dataclasses import replace

import torch
from jaxtyping import Bool
from torch import Tensor

from course.episodes import Episodes, PerRow
from course.policies.base import Policy
from course.policies.branching import sample_endings
from course.policies.language import LanguagePolicy
from course.policies.prefixes import Prefixes
from course.policies.sampler import pad_rows
from course.policies.tabular import TabularPolicy
from course.tasks import SingleTurnTask, TabularTask, Task, TeamTask, TextTask
from course.tasks.team import PASS


def branch(task: Task, policy: Policy, episodes: Episodes, position: int, seed: int) -> Episodes:
    """Each row with a fresh ending from `position` on. One that has ended by then is unchanged."""
    if isinstance(task, TabularTask):
        assert isinstance(policy, TabularPolicy) and episodes.states is not None
        path, actions = policy.walk(
            task, episodes.states[:, position], task.horizon - position, seed
        )
        path = torch.cat([episodes.states[:, :position], path], dim=1)
        actions = torch.cat([episodes.tokens[:, :position], actions], dim=1)
        return policy.episodes_along(task, path, actions, episodes.group_ids)
    assert isinstance(task, SingleTurnTask) and isinstance(policy, LanguagePolicy)
    replies = [row[mask].tolist() for row, mask in zip(episodes.tokens, episodes.mask, strict=True)]
    if len(rows := (episodes.lengths > position).nonzero()[:, 0]):
        prefixes = Prefixes(rows, torch.full_like(rows, position))
        endings = sample_endings(policy.model, episodes, prefixes, policy.end_ids, seed)
        for row, tokens, length in zip(rows.tolist(), *endings, strict=True):
            replies[row] = tokens[:length].tolist()
    return policy.rewritten(task, episodes, replies, seed)


def with_hints(
    task: TextTask, policy: LanguagePolicy, episodes: Episodes, hints: Sequence[str]
) -> Episodes:
    """The same replies, to prompts that hold a hint. A tiny model needs its own prompt last."""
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
    generator, table = torch.Generator().manual_seed(seed), policy.probabilities(task)
    state = episodes.states[:, 0]
    for role, said in enumerate(episodes.tokens.T):
        if not present[role]:
            said = torch.full_like(said, PASS)
        elif respond:
            said = torch.multinomial(table[state], 1, generator=generator)[:, 0]
        state = torch.multinomial(task.transitions[state, said], 1, generator=generator)[:, 0]
    return task.goal[state].float()


def twin_of(policy: Policy) -> Policy:
    """A second policy to train. It shares the frozen weights, and so adds only an adapter."""
    shared: dict[int, object] = {id(p): p for p in policy.parameters() if not p.requires_grad}
    if not isinstance(policy, LanguagePolicy):
        return copy.deepcopy(policy, shared)
    shared |= {id(policy.tokenizer): policy.tokenizer, id(policy.engine): policy.engine}
    twin = copy.deepcopy(policy, shared)
    # TRL gives a model a forward of its own, and a copy of that would still run the first model.
    vars(getattr(twin.model, "get_base_model", lambda: twin.model)()).pop("forward", None)
    return twin
