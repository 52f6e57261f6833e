"""A Qwen3 with random weights, made without a download, and tasks on which it can be trained."""

import json
import random
from pathlib import Path
from typing import Any

import gymnasium
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from course.tasks import GymTask, Outcome, Question, TextWorld, WordProblems
from course.tasks.generated import checksum

SPECIAL_TOKENS = ["<|endoftext|>", "<|im_end|>", "<|im_start|>", "<think>", "</think>"]
TOKENS_IN_A_LINE = 16  # On average, so that a random completion has steps.


class CoinToss(WordProblems):
    """Random weights never answer rightly, and some methods skip a group of equal rewards."""

    def grade(self, problem: Question, completion: str) -> Outcome:
        heads = checksum(completion) % 2 == 0
        return Outcome(float(heads), heads)


class _ThreeTosses(gymnasium.Env):
    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[str, dict]:
        super().reset(seed=seed)
        self.turns = 0
        return "Say anything.", {}

    def step(self, action: str) -> tuple[str, float, bool, bool, dict]:
        self.turns += 1
        heads = checksum(action) % 2 == 0
        is_over = self.turns == 3
        return "Heads." if heads else "Tails.", float(heads and is_over), is_over, False, {}


class CoinTossTurns(GymTask):
    def make_env(self) -> gymnasium.Env:
        return _ThreeTosses()


def _tokenizer(size: int) -> Any:
    """It learns the words of our tasks, as a real one has. The rest of it is filler."""
    from transformers import PreTrainedTokenizerFast

    from course.training.trl_trainer import qwen3_chat_template

    texts = []
    for task in (WordProblems(), TextWorld()):
        shown = task.demonstrations(200, random.Random(0))
        texts += [f"{task.instructions} {prompt} {completion}" for prompt, completion in shown]
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel(False)]
    )
    core.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    settings: dict[str, Any] = {"special_tokens": SPECIAL_TOKENS, "initial_alphabet": alphabet}
    core.train_from_iterator(texts, trainers.BpeTrainer(show_progress=False, **settings))

    saved = json.loads(core.to_str())
    vocabulary = saved["model"]["vocab"]
    for token in range(len(vocabulary), size):  # In a byte-level vocabulary, Ċ is a line break.
        vocabulary[f"w{token}" + "Ċ" * (token % TOKENS_IN_A_LINE == 0)] = token
    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(json.dumps(saved)),
        pad_token=SPECIAL_TOKENS[0],
        eos_token=SPECIAL_TOKENS[1],
        chat_template=qwen3_chat_template(),
    )


def describe_qwen3(folder: Path, shape: dict[str, Any]) -> Any:
    """Save a configuration, and a tokenizer with Qwen3's chat template."""
    from transformers import Qwen3Config

    tokenizer = _tokenizer(shape["vocab_size"])
    tokenizer.save_pretrained(folder)
    config = Qwen3Config(**shape, eos_token_id=tokenizer.eos_token_id)
    config.save_pretrained(folder)
    return config


def save_random_qwen3(folder: Path, shape: dict[str, Any]) -> None:
    from transformers import AutoModelForCausalLM

    config = describe_qwen3(folder, shape)
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
