"""13 · DelTA: its experiments. `course record NAME` rebuilds each of its `STUDIES`."""

import random
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import Any

import torch

from course.arena import Entry
from course.arena.comparison.studies import FULL_BUDGET, ComparisonStudy
from course.credit import Context
from course.credit.delta import DelTA
from course.credit.episode_level.dapo import DAPO
from course.episodes import PerToken
from course.experiments.runs import watched_run
from course.experiments.studies import FRESH_SEEDS, Arm, Study
from course.policies import load_language_policy
from course.tasks import ArithmeticChains
from course.truth import gradient_of, near_exact_gradient

BATCHES = 8
MATTERS = 0.02  # The true advantage that sets a deciding token apart from the background.


def weights_and_halves(seed: int, filler: int) -> Iterator[dict[str, float]]:
    """Mean weights by kind of token, and each update's cosine to the true gradient."""
    task, policy = ArithmeticChains(8, filler), load_language_policy(lora_layers="last_mlp")
    true_gradient = near_exact_gradient(task, policy, task.problems(64, seed))
    context, found = (
        Context(task, policy, 4, 8, random.Random(seed)),
        defaultdict[str, list[float]](list),
    )
    for _ in range(BATCHES):
        batch = DAPO().collect(context)
        plain, true = DAPO().credit(batch, context), context.truth(batch).advantages
        decides = batch.mask & (true.abs() > MATTERS)
        kinds = {
            "background": batch.mask & ~decides,
            "deciding": decides,
            "rightly signed": decides & (true * plain > 0),
            "wrongly signed": decides & (true * plain < 0),
        }
        credits: dict[str, PerToken] = {"DAPO": plain}
        for proxy in ("own_row", "hidden"):
            credits[f"{proxy}: DelTA"] = weighted = DelTA(proxy=proxy).credit(batch, context)
            for kind, chosen in kinds.items():
                found[f"{proxy}: {kind}"] += (weighted / plain)[chosen & (plain != 0)].tolist()
            for half in ("top_half", "bottom_half"):
                credits[f"{proxy}: {half}"] = DelTA(proxy=proxy, ablation=half).credit(
                    batch, context
                )
        for name, credit in credits.items():
            update = gradient_of((credit * policy.logprobs(batch)).sum(), policy)
            found[name].append(float(torch.cosine_similarity(update, true_gradient, dim=0)))
    yield {name: fmean(values) for name, values in found.items()}


# With no filler, every token but the results is predictable, as formatting is in the paper.
_GROUND: dict[str, Any] = {"task_options": {"length": 8, "filler": 0}, "learning_rate": 0.01}


def _half(half: str) -> Arm:
    options = {"proxy": "hidden", "ablation": f"{half}_half"}
    run = {"method": "delta", "method_options": options, "steps": 40, "every": 10}
    return Arm(f"{half} half", watched_run, run | _GROUND, FRESH_SEEDS)


STUDIES = {
    "token_kinds": Study(
        *[
            Arm(name, weights_and_halves, {"filler": filler}, FRESH_SEEDS)
            for filler, name in enumerate(["predictable", "random filler"])
        ]
    ),
    "halves": Study(_half("top"), _half("random"), _half("bottom")),
    # DelTA reweights a DAPO that has no dynamic sampling.
    "token_weights": ComparisonStudy(
        "arithmetic",
        {
            "DAPO": Entry.of("dapo", dynamic_sampling=False),
            "DelTA": "delta",
            "DelTA, second proxy": Entry.of("delta", proxy="hidden"),
        },
        steps=70,
        **_GROUND,
        **FULL_BUDGET,
    ),
}
