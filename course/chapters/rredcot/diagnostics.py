"""The paper's diagnostic: how closely cheap credit for a line agrees with Monte Carlo's."""

import random
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F

from course.arena.learning import total_tokens
from course.credit import GRPO, Context, Cost, Method, RREDCoT, VinePPO
from course.credit.attribution import Attribution
from course.episodes import Episodes, PerStep
from course.policies import LanguagePolicy, load_language_policy
from course.policies.loading import OWN_MODELS
from course.tasks import SingleTurnTask, make_task

EVERY_LINE = 64  # So many segments that no two lines are merged.
YARDSTICK = "Monte Carlo, K = 32"


def _rivals() -> dict[str, Method]:
    return {
        YARDSTICK: VinePPO(32, whiten=False),
        "Monte Carlo, K = 1": VinePPO(1, whiten=False),
        "GRPO": GRPO(),
        **{score: RREDCoT(EVERY_LINE, score=score) for score in ("product", "ratio", "mean")},
    }


def _left_out(episodes: Episodes, context: Context) -> PerStep:
    assert isinstance(context.task, SingleTurnTask) and isinstance(context.policy, LanguagePolicy)
    rows = (Attribution(context.task, context.policy, episodes, r) for r in range(len(episodes)))
    width = episodes.step_lengths.shape[1]
    return torch.stack([F.pad(row.leave_one_out(), (0, width))[:width] for row in rows])


def agreement(seed: int, task: str, **task_options: Any) -> Iterator[dict[str, float]]:
    """Correlations over the lines of 64 replies, and tokens spent for each token of them."""
    policy = load_language_policy(OWN_MODELS[task])
    context = Context(make_task(task, **task_options), policy, 16, 4, random.Random(seed))
    episodes, credits, point = context.sample(), {}, {}
    for name, method in _rivals().items():
        own = replace(context, cost=Cost())
        credits[name] = episodes.step_totals(method.credit(episodes, own)) / episodes.step_lengths
        point[f"{name}: cost"] = total_tokens(own.cost) / int(episodes.mask.sum())
    credits["leave-one-out"] = _left_out(episodes, context)
    lines = episodes.step_lengths > 0
    for name, credit in credits.items():
        pair = torch.stack([credit[lines], credits[YARDSTICK][lines]])
        point[f"{name}: agreement"] = float(pair.corrcoef()[0, 1])
    yield point
