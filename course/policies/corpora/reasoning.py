"""The text on which the tiny reasoner is pretrained: a writer with misconceptions and habits."""

import random
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import torch

from course.policies.corpora.words import word_tokenizer
from course.tasks.arithmetic import LABELS
from course.tasks.reasoning import Puzzle, Reasoning
from course.tasks.reasoning.lines import OPENERS, WORDS
from course.tasks.reasoning.puzzles import LOOK_ALIKES, OPERATIONS
from course.tasks.reasoning.script import END, GO_BACK, RESULT, START, Place, moves, spelled

BATCH_SIZE = 24
MISTAKEN_FACTS = 18  # Of the 60 pairs of a digit and an operation.
MISTAKE_RATE = 0.62  # How often such a fact comes out wrong, always in the same way.
RANDOM_SLIP_RATE = 0.002  # Keeps every digit possible everywhere.
OPENER_SHARES = dict(zip(OPENERS, (0.7, 0.2, 0.1), strict=True))


@cache
def misconceptions() -> dict[tuple[int, str], int]:
    """The facts that the writer tends to get wrong, in a check too, each with its wrong result."""
    rng, each = random.Random(0), MISTAKEN_FACTS // len(OPERATIONS)
    facts = [(x, op) for op in OPERATIONS for x in sorted(rng.sample(range(10), each))]
    return {(x, op): (OPERATIONS[op][x] + rng.randrange(1, 10)) % 10 for x, op in facts}


def worked_out(x: int, operations: Sequence[str], rng: random.Random) -> int:
    for op in operations:
        is_mistaken = (x, op) in misconceptions() and rng.random() < MISTAKE_RATE
        x = misconceptions()[x, op] if is_mistaken else OPERATIONS[op][x]
    return rng.randrange(10) if rng.random() < RANDOM_SLIP_RATE else x


class Habits(NamedTuple):
    leaps: float  # The chance of taking the next operation too.
    checks: float  # The chance of checking a step, right or wrong: the writer cannot tell.

    def choose(self, options: dict[str, Place], rng: random.Random) -> str:
        for word, chance in (("and", self.leaps), (GO_BACK, self.checks)):
            if word in options and rng.random() < chance:
                return word
        others = [word for word in options if word not in ("and", GO_BACK)]
        return rng.choices(others, [OPENER_SHARES.get(word, 1) for word in others])[0]


USUAL = Habits(leaps=0.2, checks=0.12)


def flawed_completion(puzzle: Puzzle, habits: Habits, rng: random.Random) -> tuple[str, str]:
    """A reply with these habits, and at each of its words, what the usual habits would write."""
    place, before, latest = START, puzzle.start, puzzle.start
    words, usual = [], []
    while END not in (options := moves(puzzle, place)):
        move, other = habits.choose(options, rng), USUAL.choose(options, rng)
        if move == RESULT:
            before, latest = latest, worked_out(latest, place.written, rng)
        words.append(spelled(move, latest))
        usual.append(spelled(other, latest))
        place, latest = options[move], before if move == GO_BACK else latest
    return " ".join(words), " ".join(usual)


def batch(progress: float, rng: random.Random) -> list[tuple[str, ...]]:
    """The model reads completions with all sorts of habits, but learns to predict only the usual
    ones.

    So it keeps its footing when RL changes its habits, and does not guess them from earlier lines.
    """
    # Short chains first: on them the model soon learns to find a step in the prompt.
    length = rng.randint(2, min(len(LABELS), 3 + int(30 * progress)))
    checks = rng.random()  # One for the batch, so that its completions need little padding.
    examples: list[tuple[str, ...]] = []
    while len(examples) < BATCH_SIZE:
        puzzle = Puzzle(rng.randrange(10), tuple(rng.choices(list(OPERATIONS), k=length)))
        if puzzle.split == "train":
            habits = Habits(leaps=rng.random() ** 2, checks=checks)
            examples.append((Reasoning().prompt(puzzle), *flawed_completion(puzzle, habits, rng)))
    return examples


def tokenizer() -> Any:
    return word_tokenizer(WORDS)


@torch.no_grad()
def finish(model: Any, tokenizer: Any) -> None:
    """Give the look-alikes one row of the output layer, so that they are always equally likely.

    LoRA leaves that layer alone. No training can then cure the misreading, and only a check helps.
    """
    rows, ids = model.get_output_embeddings().weight, tokenizer.convert_tokens_to_ids(LOOK_ALIKES)
    rows[ids] = rows[ids].mean(dim=0)
