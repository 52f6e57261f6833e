"""The paper's diagnostics: which tokens get the weight, and what each half of them is worth."""

import random
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

import torch

from course.credit import DAPO, Context, DelTA
from course.credit.token_level.delta import PROXIES
from course.episodes import PerToken
from course.policies import load_language_policy
from course.tasks import ArithmeticChains
from course.truth import gradient_of, near_exact_gradient

BATCHES = 8
MATTERS = 0.02  # The true credit that sets a deciding token apart from the background.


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
        for proxy in PROXIES:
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
