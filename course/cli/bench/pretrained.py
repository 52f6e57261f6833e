"""Every method on a full-sized model: peak memory beside its estimate, and time on a GPU."""

import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

from course.cli.bench.timing import Row, peak_bytes, row, seconds_of
from course.errors import CourseError
from course.plumbing.profiles import SMALL_PRETRAINED_MODEL, pretrained_model
from course.policies.footprint import QWEN3_06B
from course.policies.hardware import choose_device
from course.policies.loading import load_description
from course.tasks import Outcome, Question, WordProblems
from course.tasks.generated import checksum
from course.training import evaluate
from course.training.config import RunConfig, make_config
from course.training.memory import estimate_memory

PRESET_TASKS = {
    "grpo": "word_problems",
    "ppo": "word_problems",
    "vineppo": "word_problems",
    "rredcot": "word_problems",
    "sp3o": "word_problems",
    "gigpo": "text_world",
    "agentprm": "text_world",
    "delta": "word_problems",
}
PRESETS = [*PRESET_TASKS.items(), ("agentprm", "word_problems")]  # The last is chapter 12's.
# Small enough for a CPU, yet a step fills its working memory.
SMALL_STEP: dict[str, Any] = {"steps": 1, "prompts": 1, "group_size": 4, "max_tokens": 24}
SMALL_OPTIONS: dict[str, dict[str, Any]] = {
    "vineppo": {"rollouts": 2, "step_cap": 1},
    "sp3o": {"critic_warmup": 0},
    "agentprm": {"problems": 1, "updates": 1},
    "delta": {"mask_truncated": False},
}
TIMED_STEPS = 3
RANDOM_WEIGHTS = "random"  # In place of a model's name: Qwen3-0.6B's shape, without its download.


class Measured(NamedTuple):
    peak: float
    seconds: list[float]  # Of each step.
    evaluation_seconds: float


class CoinToss(WordProblems):
    """Random weights never answer rightly, and some methods skip their work on a dead group."""

    def grade(self, problem: Question, reply: str) -> Outcome:
        heads = checksum(reply) % 2 == 0
        return Outcome(float(heads), heads)


def describe_qwen3(folder: Path, shape: dict[str, Any]) -> Any:
    """Save a configuration, and Qwen3's chat template on the tokenizer of a smaller model."""
    from transformers import Qwen3Config

    from course.training.trl_trainer import qwen3_chat_template

    _, tokenizer = load_description(SMALL_PRETRAINED_MODEL)
    tokenizer.chat_template = qwen3_chat_template()
    tokenizer.save_pretrained(folder)
    config = Qwen3Config(**shape, eos_token_id=tokenizer.eos_token_id)
    config.save_pretrained(folder)
    return config


def save_random_qwen3(folder: Path, shape: dict[str, Any]) -> None:
    from transformers import AutoModelForCausalLM

    config = describe_qwen3(folder, shape)
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)


def _measure(config: RunConfig, is_random: bool) -> Measured:
    learner = config.build()
    if is_random and isinstance(learner.task, WordProblems):
        learner.task = CoinToss(**config.task_options)
    task, policy, evaluation = learner.task, learner.policy, 0.0
    if config.settings.steps > 1:  # A single step measures memory alone.
        evaluation = seconds_of(lambda: evaluate(task, policy, config.eval_problems))
    clock = [time.perf_counter()]
    config.train(learner, lambda _: clock.append(time.perf_counter()))
    if policy.device.type == "cuda":
        free, total = torch.cuda.mem_get_info()
        peak = torch.cuda.max_memory_reserved() + total - free - torch.cuda.memory_reserved()
    else:
        peak = torch.mps.driver_allocated_memory() if policy.device.type == "mps" else peak_bytes()
    return Measured(peak, torch.tensor(clock, dtype=torch.float64).diff().tolist(), evaluation)


def _in_a_fresh_process(work: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def _estimate_row(config: RunConfig, measured: Measured) -> Row:
    """Its ratio is 1 minus the estimate's error, whichever way that goes."""
    estimate = estimate_memory(config).peak
    found = row(
        f"{config.method} peak against its estimate",
        estimate / 1e9,
        measured.peak / 1e9,
        0.75,
        "GB",
    )
    return found | {"ratio": round(1 - abs(estimate / measured.peak - 1), 3)}


def bench_memory() -> list[Row]:
    """One small step of each method through TRL, on random weights of Qwen3-0.6B's shape."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        _in_a_fresh_process(save_random_qwen3, Path(folder), QWEN3_06B)
        for method in PRESET_TASKS:
            config = make_config(
                method,
                "word_problems",
                folder,
                eval_problems=1,
                task_options={"shots": 0, "steps": 2},
                method_options=SMALL_OPTIONS.get(method),
                **SMALL_STEP,
            )
            measured = _in_a_fresh_process(_measure, config, True)
            print(f"{method}: a step took {measured.seconds[0]:.0f} s", file=sys.stderr)
            rows.append(_estimate_row(config, measured))
    return rows


def bench_gpu(model: str | None = None) -> list[Row]:
    if choose_device().type == "cpu":
        raise CourseError(
            "torch sees no GPU. Run `course doctor` to find out why. On a CPU, "
            "`course bench --only memory` checks the estimates of memory."
        )
    with tempfile.TemporaryDirectory() as folder:
        if is_random := model == RANDOM_WEIGHTS:
            _in_a_fresh_process(save_random_qwen3, Path(folder), QWEN3_06B)
        source = folder if is_random else model or pretrained_model()
        configs = [make_config(method, task, source) for method, task in PRESETS]
        return [found for config in configs for found in bench_preset(config, is_random)]


def bench_preset(config: RunConfig, is_random: bool = False) -> list[Row]:
    """Take a run's first steps. The later ones of those stand for all the rest."""
    short = replace(config, settings=replace(config.settings, steps=TIMED_STEPS))
    measured = _in_a_fresh_process(_measure, short, is_random)
    name = f"{config.method} on {config.task}"
    first, *later = measured.seconds  # The first holds all the set-up, such as fitting a scorer.
    rest = (config.settings.steps - 1) * sum(later) / len(later)
    seconds = first + rest + 2 * measured.evaluation_seconds
    pace = f"{sum(later) / len(later):.1f} s a step"
    print(f"{name}: {pace}, {seconds / 60:.1f} min, {measured.peak / 1e9:.1f} GB", file=sys.stderr)
    return [
        row(f"{name} peak memory", 16, measured.peak / 1e9, 1, "GB"),
        row(f"{name} projected time", 60, seconds / 60, 1, "minutes"),
        _estimate_row(config, measured),
    ]
