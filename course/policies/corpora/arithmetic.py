"""The text on which the tiny model for arithmetic chains is pretrained."""

import random
from typing import Any

from course.policies.corpora.words import word_tokenizer
from course.tasks.arithmetic import (
    CASUAL_FROM,
    FILLER_WORDS,
    LABELS,
    OPERATIONS,
    RESULTS,
    STYLES,
    ArithmeticChains,
)

BATCH_SIZE = 32


MISTAKEN_FACTS = 10  # Of the 40 pairs of a digit and an operation.
MISTAKE_RATE = 0.62  # How often the text gets such a fact wrong, always in the same way.
RANDOM_SLIP_RATE = 0.005  # Keeps every digit possible everywhere.
CASUAL_SHARE = 0.2  # Of prompts that do not ask for the answer tags.
CASUAL_TAG_RATE = 0.3  # How often the completion to such a prompt has them anyway.


def misconceptions() -> dict[tuple[int, str], int]:
    """The facts that the text tends to get wrong, each with its wrong result."""
    rng = random.Random(0)
    facts = rng.sample([(x, op) for x in range(10) for op in OPERATIONS], MISTAKEN_FACTS)
    return {(x, op): (OPERATIONS[op][x] + rng.randrange(1, 10)) % 10 for x, op in sorted(facts)}


def flawed_examples(count: int, length: int, rng: random.Random) -> list[tuple[str, str]]:
    """Prompts from the training split, each with a completion by a writer who has the
    misconceptions.
    """
    wrong = misconceptions()
    examples = []
    for _ in range(count):
        task = ArithmeticChains(
            length, rng.randrange(len(STYLES)), ask_for_tags=rng.random() > CASUAL_SHARE
        )
        [chain] = task.problems(1, seed=rng.getrandbits(32))
        x, results = chain.start, []
        for op in chain.operations:
            if rng.random() < RANDOM_SLIP_RATE:
                x = rng.randrange(10)
            elif (x, op) in wrong and rng.random() < MISTAKE_RATE:
                x = wrong[x, op]
            else:
                x = OPERATIONS[op][x]
            results.append(x)
        completion = task.write(chain, results, rng.choices(FILLER_WORDS, k=2 * length))
        if not task.ask_for_tags and rng.random() > CASUAL_TAG_RATE:
            completion = completion.replace("<answer>", "hence").removesuffix(" </answer>")
        examples.append((task.prompt(chain), completion))
    return examples


def batch(progress: float, rng: random.Random) -> list[tuple[str, str]]:
    # Short chains first: on them the model soon learns to find a step in the prompt.
    longest = min(len(LABELS), 3 + int(40 * progress + 1e-9))
    return flawed_examples(BATCH_SIZE, rng.randint(1, longest), rng)


def tokenizer() -> Any:
    words = ["\n", "<answer>", "</answer>", "hence", "from", CASUAL_FROM]
    return word_tokenizer([*words, *STYLES, *LABELS, *OPERATIONS, *RESULTS, *FILLER_WORDS])
