"""09 · SP³O: its experiments. `course record NAME` rebuilds each of its `STUDIES`."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from course.chapters.assembly import shared_policy
from course.chapters.shared_cases import loop
from course.chapters.sources import solved
from course.credit.context import Context
from course.credit.functions import as_method
from course.episodes import Episodes
from course.experiments.studies import FRESH_SEEDS, Arm, Study
from course.tasks.arithmetic import ArithmeticChains

MIXED = (2, 3, 4, 5)  # Operations in a chain.
BATCHES = 120
HELD_OUT = 256


def mixed_batch(model: Any, tokenizer: Any, rng: random.Random, sizes: Sequence = MIXED) -> Any:
    problems = [loop().chain_problem(rng, rng.choice(sizes)) for _ in range(32)]
    return loop().collect(model, tokenizer, problems, loop().Config(num_generations=1))


class Valued(NamedTuple):
    episodes: Episodes
    values: dict[str, Tensor]  # Each critic's.
    true_values: Tensor
    mask: Tensor


@torch.no_grad()
def held_out_values(critics: Mapping[str, Callable], sizes: Sequence[int] = MIXED) -> Valued:
    """Fresh completions. Each of `critics` is a function of a batch."""
    tasks = [ArithmeticChains(size, filler=0) for size in sizes]
    problems = [p for task in tasks for p in task.problems(HELD_OUT // len(tasks), 0, "held_out")]
    context = Context(tasks[-1], shared_policy())
    episodes = shared_policy().play(tasks[-1], problems, 1, seed=0)
    values = {name: as_method(c).credit(episodes, context) for name, c in critics.items()}
    by_size = torch.arange(len(episodes)).chunk(len(sizes))
    true_values = torch.cat([context.truth(episodes.select(rows)).values for rows in by_size])
    return Valued(episodes, values, true_values, episodes.mask)


def dense_and_sparse(seed: int, sizes: Sequence[int]) -> Iterator[dict[str, float]]:
    """The chapter's own two critics, fitted to the same batches."""
    chapter = solved("sp3o")
    model, tokenizer = loop().load("tiny", seed)
    methods = {"dense": chapter.SP3O(10**6, 3e-3), "3 anchors": chapter.SP3O(20, 3e-3)}
    rng = random.Random(seed)
    for _ in range(BATCHES):
        batch = mixed_batch(model, tokenizer, rng, sizes)
        for method in methods.values():
            method.update(batch)
    test = held_out_values({name: method.values for name, method in methods.items()}, sizes)
    point: dict[str, float] = {}
    for name, values in test.values.items():
        slope, error = chapter.shape_grades(values, test.true_values, test.mask).tolist()
        point |= {f"{name}: jump slope": slope, f"{name}: centred error": error}
    yield point


STUDIES = {
    "flattening": Study(
        Arm("mixed lengths", dense_and_sparse, {"sizes": [*MIXED]}, FRESH_SEEDS),
        Arm("one length", dense_and_sparse, {"sizes": [4]}, FRESH_SEEDS),
    )
}
