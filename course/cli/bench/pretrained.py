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

from course.cli.bench.random_model import CoinToss, save_random_qwen3
from course.cli.bench.timing import Row, peak_bytes, row, seconds_of
from course.errors import CourseError
from course.plumbing.profiles import pretrained_model
from course.policies.footprint import QWEN3_06B
from course.policies.hardware import choose_device
from course.tasks import WordProblems
from course.training import evaluate
from course.training.config import RunConfig, make_config
from course.training.estimates import estimate_memory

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
}
TIMED_STEPS = 3


class Measured(NamedTuple):
    peak: float
    seconds: list[float]  # Of each step.
    evaluation_seconds: float


def _measure(config: RunConfig, is_random: bool) -> Measured:
    learner = config.build()
    if is_random and isinstance(learner.task, WordProblems):
        learner.task = CoinToss(**config.task_options)
    task, policy, evaluation = learner.task, learner.policy, 0.0
    if config.settings.steps > 1:  # A single step measures memory alone.
        evaluation = seconds_of(lambda: evaluate(task, policy, config.eval_problems))
    clock = [time.perf_counter()]
    config.train(learner, lambda _: clock.append(time.perf_counter()))
    seconds = torch.tensor(clock, dtype=torch.float64).diff().tolist()
    return Measured(peak_on(policy.device), seconds, evaluation)


def peak_on(device: torch.device) -> float:
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info()
        return torch.cuda.max_memory_reserved() + total - free - torch.cuda.memory_reserved()
    return torch.mps.driver_allocated_memory() if device.type == "mps" else peak_bytes()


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


def require_a_gpu() -> None:
    if choose_device().type == "cpu":
        raise CourseError(
            "torch sees no GPU. Run `course doctor` to find out why. On a CPU, "
            "`course bench --only memory` checks the estimates of memory."
        )


def bench_gpu(model: str | None = None) -> list[Row]:
    configs = [make_config(method, task, model or pretrained_model()) for method, task in PRESETS]
    return [found for config in configs for found in bench_preset(config)]


def bench_preset(config: RunConfig) -> list[Row]:
    """Take a run's first steps. The later ones of those stand for all the rest."""
    short = replace(config, settings=replace(config.settings, steps=TIMED_STEPS))
    measured = _in_a_fresh_process(_measure, short, False)
    name = f"{config.method} on {config.task}"
    first, *later = measured.seconds  # The first holds all the set-up, such as fitting a PRM.
    rest = (config.settings.steps - 1) * sum(later) / len(later)
    seconds = first + rest + 2 * measured.evaluation_seconds
    pace = f"{sum(later) / len(later):.1f} s a step"
    print(f"{name}: {pace}, {seconds / 60:.1f} min, {measured.peak / 1e9:.1f} GB", file=sys.stderr)
    return [
        row(f"{name} peak memory", 16, measured.peak / 1e9, 1, "GB"),
        row(f"{name} projected time", 60, seconds / 60, 1, "minutes"),
        _estimate_row(config, measured),
    ]
