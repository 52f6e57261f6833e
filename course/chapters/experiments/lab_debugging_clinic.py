"""05c · Lab: a debugging clinic: six broken runs of a real model, and the sound runs beside them.

Reading this file gives the answers away.
"""

import json
import random
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from pyarrow.parquet import read_table

from course.chapters.shared_cases import loop
from course.chapters.sources import mistaken
from course.experiments.runs import Point
from course.experiments.studies import Arm, Study
from course.plumbing.profiles import SMALL_PRETRAINED_MODEL

STEPS = 20
LIMIT = 24


def _texts(completions: list[Any]) -> list[str]:
    return [chat[0]["content"] for chat in completions]


def correct(completions: list[Any], **columns: Any) -> list[float]:
    return loop().verify(_texts(completions), **columns)


def detail(completions: list[Any], **_: Any) -> list[float]:
    """It needs no labels. Like many a learned judge, it is impressed by more working."""
    return [sum(map(str.isdigit, text)) / 10 for text in _texts(completions)]


def brevity(completions: list[Any], **_: Any) -> list[float]:
    return [-len(text) / 2 for text in _texts(completions)]


def _draw(largest: int) -> Any:
    return partial(loop().word_problem, operations=1, largest=largest)


def with_trl(
    seed: int, rewards: Sequence[str] = ("correct",), largest: int = 20, **changes: Any
) -> Iterator[Point]:
    from datasets import Dataset
    from peft import LoraConfig
    from trl import GRPOConfig, GRPOTrainer

    settings = {"max_steps": STEPS, "learning_rate": 5e-4, "max_completion_length": LIMIT} | changes
    rng = random.Random(seed)
    rows = [_draw(largest)(rng) for _ in range(4 * STEPS)]
    with tempfile.TemporaryDirectory() as out, redirect_stdout(None):
        config = GRPOConfig(
            out,
            num_generations=4,
            per_device_train_batch_size=16,
            lr_scheduler_type="constant",
            bf16=False,
            use_cpu=True,
            activation_checkpointing=False,
            logging_steps=1,
            log_completions=True,
            num_completions_to_print=0,
            save_strategy="no",
            report_to="none",
            seed=seed,
            **settings,
        )
        trainer = GRPOTrainer(
            SMALL_PRETRAINED_MODEL,
            reward_funcs=[globals()[name] for name in rewards],
            train_dataset=Dataset.from_list(rows),
            peft_config=LoraConfig(r=16, lora_alpha=16, target_modules="all-linear"),
            args=config,
        )
        trainer.train()
        transcripts = read_table(Path(out, "completions")).to_pylist()
    yield from _points(trainer.state.log_history[:-1], transcripts)


def with_own_file(
    seed: int, is_shifted: bool = False, largest: int = 20, **changes: Any
) -> Iterator[Point]:
    scoring = loop().completion_logprobs
    if is_shifted:
        scoring = mistaken("lab_grpo_from_a_blank_file", scoring.__name__, ["[:, :-1]", "[:, 1:]"])
    settings = {"steps": STEPS, "learning_rate": 5e-4, "max_completion_length": LIMIT} | changes
    with tempfile.TemporaryDirectory() as out, redirect_stdout(None):
        config = loop().Config(num_generations=4, seed=seed, out=out, **settings)
        with patch.object(loop(), scoring.__name__, scoring):
            log = loop().train(*loop().load(SMALL_PRETRAINED_MODEL, seed), _draw(largest), config)
        lines = Path(out, "completions.jsonl").read_bytes().splitlines()
    yield from _points(log, [*map(json.loads, lines)])


def _points(log: list[dict[str, Any]], transcripts: list[dict[str, Any]]) -> Iterator[Point]:
    yield from ({"log": row} for row in log)
    yield from ({"transcripts": row} for row in transcripts)


_ONE = (0,)
_NO_LABELS = {"rewards": ["detail", "correct"], "reward_weights": [1.0, 0.0]}

STUDIES = {
    "clinic": Study(
        Arm("A", with_trl, {"max_completion_length": 12}, _ONE),
        Arm("B", with_trl, {"learning_rate": 1e-6}, _ONE),
        Arm("C", with_trl, _NO_LABELS, _ONE),
        Arm("D", with_trl, {"rewards": ["correct", "brevity"]}, _ONE),
        Arm("E", with_own_file, {"learning_rate": 3e-3, "updates_per_batch": 4}, _ONE),
        Arm("F", with_own_file, {"is_shifted": True}, _ONE),
        Arm("sound, TRL", with_trl, {}, _ONE),
        Arm("sound, own file", with_own_file, {}, _ONE),
    )
}
