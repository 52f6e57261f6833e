"""Train at a fixed rate, and note what happens along the way."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from course.training import Learner, evaluate, teaching_loop
from course.training.config import make_config

HELD_OUT_PROBLEMS = 128
COSTS = ("episodes", "generated_tokens", "scored_tokens")


def watch(
    learner: Learner, every: int, signs: Sequence[str] = (), **loop_options: Any
) -> Iterator[dict[str, float]]:
    """Train, and yield a point before the first step and after every so many.

    A point holds the costs so far, the evaluation, and the `signs` that were logged lately.
    """
    while True:
        found = evaluate(learner.task, learner.policy, HELD_OUT_PROBLEMS)
        point = {"step": learner.step, **{name: getattr(learner.cost, name) for name in COSTS}}
        point["held_out_success"] = found["success"]
        if learner.history or not set(signs) - set(found):
            lately = learner.history[-every:] or [found]
            yield point | {name: fmean(row[name] for row in lately) for name in signs}
        if learner.step >= learner.settings.steps:
            return
        teaching_loop(learner, lambda row: row["step"] % every == 0, **loop_options)


def watched_run(
    seed: int, method: str, every: int, signs: Sequence[str] = (), **options: Any
) -> Iterator[dict[str, float]]:
    """`options` are those of `make_config`."""
    return watch(make_config(method, trainer="loop", seed=seed, **options).build(), every, signs)
