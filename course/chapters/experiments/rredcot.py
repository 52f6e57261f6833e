"""08 · RREDCoT: its experiments. `course record NAME` rebuilds each of its `STUDIES`."""

import random
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from course.arena.comparison.studies import FULL_BUDGET, SMALL_BATCHES, ComparisonStudy
from course.arena.entries import Entry
from course.credit import Context, Cost
from course.credit.episode_level.grpo import GRPO
from course.credit.method import Method
from course.credit.rredcot import RREDCoT
from course.credit.vineppo import VinePPO
from course.episodes import Episodes, PerStep
from course.experiments.studies import FRESH_SEEDS, Arm, Study
from course.policies import LanguagePolicy, load_language_policy
from course.policies.batches import pad_rows
from course.policies.loading import OWN_MODELS
from course.tasks import SingleTurnTask, make_task


class Attribution:
    """For one row: the reference answer's probability after any subset of its reasoning steps."""

    def __init__(
        self, task: SingleTurnTask, policy: LanguagePolicy, episodes: Episodes, row: int
    ) -> None:
        assert episodes.problems and episodes.observations
        reference, lengths = task.references(episodes.problems[row])[0], episodes.step_lengths[row]
        tokens = episodes.tokens[row, episodes.mask[row]]
        self.steps = [step.tolist() for step in tokens.split(lengths[lengths > 0].tolist())][:-1]
        self.policy, self.prompt = policy, policy.encode_prompt(task, episodes.observations[row])
        self.cue, self.answer = (
            policy.encode(reference.cue),
            torch.tensor(policy.encode(reference.answer)),
        )

    def _context(self, kept: list[bool]) -> list[int]:
        steps = (step for step, keep in zip(self.steps, kept, strict=True) if keep)
        return self.prompt + sum(steps, []) + self.cue

    def _chance(self, logits: Tensor) -> Tensor:
        return logits.softmax(dim=2)[:, range(len(self.answer)), self.answer].mean(dim=1).cpu()

    @torch.no_grad()
    def worth(self, subsets: Tensor) -> Float[Tensor, " subsets"]:
        """Each row of `subsets` marks the steps to keep. The others are deleted from the text."""
        contexts = pad_rows([self._context(kept) for kept in subsets.tolist()], "left")
        return self._chance(
            self.policy.next_token_logits(*contexts, self.answer.repeat(len(subsets), 1))
        )

    def leave_one_out(self) -> Float[Tensor, " steps"]:
        count = len(self.steps)
        worths = self.worth(torch.eye(count + 1, count) == 0)
        return worths[-1] - worths[:-1]


EVERY_LINE = 64  # So many segments that no two lines are merged.
_CHANGES: dict[str, Any] = {"share_advantage": False, "by_length": False}
YARDSTICK = "Monte Carlo, K = 32"


def _rivals() -> dict[str, Method]:
    return {
        YARDSTICK: VinePPO(32, whiten=False),
        "Monte Carlo, K = 1": VinePPO(1, whiten=False),
        "GRPO": GRPO(),
        **{
            score: RREDCoT(EVERY_LINE, score=score, **_CHANGES)
            for score in ("product", "ratio", "mean")
        },
    }


def _left_out(episodes: Episodes, context: Context) -> PerStep:
    assert isinstance(context.task, SingleTurnTask) and isinstance(context.policy, LanguagePolicy)
    rows = (Attribution(context.task, context.policy, episodes, r) for r in range(len(episodes)))
    width = episodes.step_lengths.shape[1]
    return torch.stack([F.pad(row.leave_one_out(), (0, width))[:width] for row in rows])


def agreement(seed: int, task: str, **task_options: Any) -> Iterator[dict[str, float]]:
    """Correlations over the lines of 64 completions, and tokens spent for each token of them."""
    policy = load_language_policy(OWN_MODELS[task])
    context = Context(make_task(task, **task_options), policy, 16, 4, random.Random(seed))
    episodes, credits, point = context.sample(), {}, {}
    for name, method in _rivals().items():
        own = replace(context, cost=Cost())
        credits[name] = episodes.step_totals(method.credit(episodes, own)) / episodes.step_lengths
        point[f"{name}: cost"] = own.cost.tokens / int(episodes.mask.sum())
    credits["leave-one-out"] = _left_out(episodes, context)
    lines = episodes.step_lengths > 0
    for name, credit in credits.items():
        pair = torch.stack([credit[lines], credits[YARDSTICK][lines]])
        point[f"{name}: agreement"] = float(pair.corrcoef()[0, 1])
    yield point


_SETUPS: dict[str, dict[str, Any]] = {
    "one route": {"task": "arithmetic", "length": 8, "filler": 0},
    "many wordings": {"task": "arithmetic", "length": 8, "filler": 1},
    "many routes": {"task": "reasoning", "length": 6},
}

STUDIES = {
    "agreement": Study(
        *[Arm(name, agreement, setup, FRESH_SEEDS) for name, setup in _SETUPS.items()]
    ),
    "one_route": ComparisonStudy(
        "arithmetic",
        {
            "GRPO": "grpo",
            "RREDCoT": "rredcot",
            "the product, unshared": Entry.of("rredcot", score="product", **_CHANGES),
            "oracle": "oracle",
        },
        task_options={"filler": 0},
        steps=250,
        learning_rate=0.01,
        **SMALL_BATCHES,
        **FULL_BUDGET,
    ),
}
