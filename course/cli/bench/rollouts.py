"""VinePPO's rollouts beside one batched call of transformers' `generate`."""

from typing import Any
from unittest.mock import patch

import torch
from scipy import stats
from torch import Tensor

from course.cli.bench.timing import Contender, Row, best_times, row
from course.credit import Context
from course.episodes import Episodes
from course.policies import LanguagePolicy, Prefixes, load_language_policy, roll_out, tiny
from course.policies.batches import pad_rows
from course.tasks import ArithmeticChains, SingleTurnTask

ROLLOUTS = 9
SIGNIFICANCE = 0.001


def generate_rollouts(
    task: SingleTurnTask, policy: LanguagePolicy, model: Any, episodes: Episodes, prefixes: Prefixes
) -> Tensor:
    """The rewards of rollouts made the usual way: with a cache, from the same distribution."""
    assert episodes.prompt_ids is not None and episodes.problems is not None
    places = list(zip(prefixes.rows.tolist(), prefixes.positions.tolist(), strict=True))
    written = [episodes.tokens[i, :position].tolist() for i, position in places]
    prompts = [episodes.prompt_ids[i].tolist() for i, _ in places]
    ids, mask = pad_rows([a + b for a, b in zip(prompts, written, strict=True)], "left")
    endings = model.generate(
        input_ids=ids,
        attention_mask=mask.long(),
        do_sample=True,
        top_k=0,
        num_return_sequences=ROLLOUTS,
        # Only as far as a usual completion goes, so that one runaway row cannot hold up the
        # baseline.
        max_new_tokens=int(episodes.lengths.median()),
    )[:, ids.shape[1] :]
    rewards = []
    for n, ending in enumerate(endings.tolist()):
        end = next((t + 1 for t, token in enumerate(ending) if token in policy.end_ids), None)
        completion = policy.decode(written[n // ROLLOUTS] + ending[:end])
        rewards.append(task.grade(episodes.problems[places[n // ROLLOUTS][0]], completion).reward)
    return torch.tensor(rewards).view(-1, ROLLOUTS)


def bench_rollouts() -> list[Row]:
    """Nine graded rollouts from before each step of 8 default completions.

    `generate` gets the same merged prefixes, and a model with its adapter merged in.
    """
    task, policy = ArithmeticChains(), load_language_policy()
    plain = load_language_policy().model.merge_and_unload()
    episodes = Context(task, policy, prompts=2, group_size=4).sample()
    prefixes, _ = Prefixes.before_steps(episodes).merged(episodes)
    ours: list[Tensor] = []
    theirs: list[Tensor] = []

    def vine() -> None:
        ours.append(roll_out(task, policy, episodes, prefixes, ROLLOUTS, seed=len(ours)).rewards)

    def vine_for_any_model() -> None:
        with patch.object(tiny, "SMALL_MODEL_WIDTH", 0):
            vine()

    def generate() -> None:
        theirs.append(generate_rollouts(task, policy, plain, episodes, prefixes))

    torch.manual_seed(0)
    contenders: list[Contender] = [
        ("vine", lambda: vine),
        ("any", lambda: vine_for_any_model),
        ("generate", lambda: generate),
    ]
    best = best_times(contenders)
    p_value = same_values(torch.cat(ours, dim=1), torch.cat(theirs, dim=1))
    return [
        row("vine rollouts against generate", best["generate"], best["vine"], 3, "s"),
        row("the same, without the tiny models' fast path", best["generate"], best["any"], 1, "s"),
        row("same values as generate: p over its threshold", p_value, SIGNIFICANCE, 1, "p")
        | {"measured": round(p_value, 4), "baseline": SIGNIFICANCE},
    ]


def same_values(first: Tensor, second: Tensor) -> float:
    """The p-value of a chi-squared test that each prefix succeeds equally often in both."""
    pooled = torch.cat([first, second], dim=1).mean(dim=1)
    variance = pooled * (1 - pooled) * (1 / first.shape[1] + 1 / second.shape[1])
    usable = (pooled - 0.5).abs() < 0.45  # The test is unreliable for rarer events.
    statistic = ((first.mean(dim=1) - second.mean(dim=1)).square() / variance)[usable].sum()
    return float(stats.chi2.sf(float(statistic), int(usable.sum())))
