"""From TRL's completions to `Episodes`, and from their credit back to TRL's advantages.

TRL keeps a whole episode in one completion, with a mask over what the tools wrote. We keep a row
for each turn, with all that came before it as its prompt.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor

from course.episodes import Episodes, PerToken
from course.policies import LanguagePolicy
from course.policies.batches import pad_rows
from course.policies.sampler import Samples
from course.tasks import Outcome
from course.training.trl.feed import Row


class Sampled(NamedTuple):
    row: Row
    prompt: list[int]
    completion: list[int]
    is_own: list[int]  # 1 on the model's tokens, and 0 on a tool's.
    reward: float  # NaN if no function scores it.
    success: bool = False


class Turn(NamedTuple):
    attempt: int
    number: int
    heard_from: int  # These three are places in the completion.
    start: int
    stop: int


def turns_of(attempts: Sequence[Sampled], group_size: int) -> list[Turn]:
    """As in TRL, an attempt is left out if it has no reward, or no other of its group has one."""
    scored = [i for i, a in enumerate(attempts) if not math.isnan(a.reward) and any(a.is_own)]
    sizes = Counter(i // group_size for i in scored)
    turns = []
    for i in scored:
        if sizes[i // group_size] == 1:
            continue
        runs = groupby(enumerate(attempts[i].is_own), key=lambda pair: pair[1])
        spans = [[t for t, _ in run] for is_own, run in runs if is_own]
        heard_from = 0
        for number, span in enumerate(spans):
            turns.append(Turn(i, number, heard_from, span[0], span[-1] + 1))
            heard_from = span[-1] + 1
    return turns


def episodes_of(
    attempts: Sequence[Sampled],
    turns: Sequence[Turn],
    group_size: int,
    policy: LanguagePolicy,
    scored: bool = True,
) -> Episodes:
    """Unless they are `scored`, which takes a forward pass, their probabilities are NaN."""
    prompts = []
    completions = []
    heard = []
    outcomes = []
    last_turns = {turn.attempt: turn for turn in turns}
    for turn in turns:
        _, prompt, completion, _, reward, success = attempts[turn.attempt]
        prompts.append(prompt + completion[: turn.start])
        completions.append(completion[turn.start : turn.stop])
        heard.append(completion[turn.heard_from : turn.start] if turn.number else prompts[-1])
        outcomes.append(Outcome(reward * (turn is last_turns[turn.attempt]), success))
    samples = (
        policy.as_samples(prompts, completions)
        if scored
        else _unscored(completions, policy.end_ids)
    )
    # A turn may also end at a stop string or a tool's call. Only the limit cuts one short.
    at_limit = [turn.stop >= (policy.max_tokens or math.inf) for turn in turns]
    samples = replace(samples, truncated=samples.truncated & torch.tensor(at_limit))
    episode_ids = torch.tensor([turn.attempt for turn in turns])
    return policy.rows_of(
        prompts,
        samples,
        outcomes,
        episode_ids=episode_ids,
        group_ids=episode_ids // group_size,
        turns=torch.tensor([turn.number for turn in turns]),
        max_tokens=policy.max_tokens or samples.mask.shape[1],
        problems=tuple(attempts[turn.attempt].row for turn in turns),
        observations=tuple(policy.tokenizer.batch_decode(heard)),
        completions=policy.completions_of(samples),
    )


def _unscored(completions: list[list[int]], end_ids: list[int]) -> Samples:
    tokens, mask = pad_rows(completions, "right")
    unknown = torch.full(mask.shape, torch.nan)
    truncated = torch.tensor([completion[-1] not in end_ids for completion in completions])
    return Samples(tokens, mask, unknown, unknown, truncated)


def by_completion(credit: PerToken, turns: Sequence[Turn], attempts: Sequence[Sampled]) -> Tensor:
    """A row for each attempt, with zero on what a tool wrote."""
    advantages = torch.zeros(len(attempts), max(len(a.completion) for a in attempts))
    for row, turn in zip(credit, turns, strict=True):
        advantages[turn.attempt, turn.start : turn.stop] = row[: turn.stop - turn.start]
    return advantages
