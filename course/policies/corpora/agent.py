"""The text on which the tiny agent is pretrained, and its tokenizer."""

import random
from typing import Any

from course.tasks import TextWorld
from course.tasks.world.demonstrator import flawed_command
from course.tasks.world.environment import MAX_NOISE, SOUNDS
from course.tasks.world.layout import CONTAINERS, DIRECTIONS, ITEMS, MIN_ROOMS, ROOMS

BATCH_SIZE = 64
TURNS_FROM_AN_EPISODE = 4
HISTORY_SHARE = 0.1  # Of batches whose prompts show one or two earlier turns.
_WORDS = (
    "> go look open take unlock put in key door chute errand to here shut locked unlocked held "
    "used gone unknown delivered sounds ok invalid command nothing happens"
)


def tokenizer() -> Any:
    """One token for each word. Spacing and punctuation vanish, so a command has one spelling."""
    from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    words = ["<pad>", "<end>", "<unk>", *_WORDS.split(), *DIRECTIONS]
    words += [*ROOMS, *CONTAINERS, *ITEMS, *SOUNDS]
    tokenizer = Tokenizer(models.WordLevel({w: i for i, w in enumerate(words)}, unk_token="<unk>"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"\w+|>"), "removed", invert=True)
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="<pad>", eos_token="<end>", unk_token="<unk>"
    )


def batch(progress: float, rng: random.Random) -> list[tuple[str, str]]:
    """Prompts from training layouts under many settings, each with the flawed player's command."""
    history = rng.randint(1, 2) if rng.random() < HISTORY_SHARE else 0
    examples: list[tuple[str, str]] = []
    while len(examples) < BATCH_SIZE:
        rooms = rng.randint(MIN_ROOMS, len(ROOMS))
        task = TextWorld(
            rooms=rooms,
            horizon=6 * rooms,
            slip=0.1,
            hidden=rng.random() < 0.25,
            noise=rng.randint(1, MAX_NOISE) if rng.random() < 0.25 else 0,
            history=history,
        )
        [layout] = task.problems(1, rng.getrandbits(32))
        errand, turns = task.start(layout, rng), []
        while errand.env.running:
            command = flawed_command(layout, errand.env.snapshot.state, task.hidden, rng)
            turns.append((errand.prompt, command))
            errand.reply(command)
        examples += rng.sample(turns, TURNS_FROM_AN_EPISODE)
    return examples[:BATCH_SIZE]
