"""Does every main method work on this GPU? It needs no download, and ends within nine minutes."""

import multiprocessing
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from course.cli.bench.pretrained import peak_on
from course.cli.bench.random_model import CoinToss, CoinTossTurns, save_random_qwen3
from course.cli.bench.timing import Row, row
from course.errors import CourseError
from course.policies.footprint import QWEN3_06B
from course.training import Learner
from course.training.config import make_config

SECONDS_IN_ALL = 510
SIZES: dict[str, Any] = {"steps": 2, "prompts": 2, "group_size": 4, "max_tokens": 48}
METHOD_OPTIONS: dict[str, dict[str, Any]] = {
    "grpo": {},
    "ppo": {},
    "vineppo": {"rollouts": 2},
    "rredcot": {},
    "sp3o": {"critic_warmup": 0},
    "gigpo": {},
    "agentprm": {"problems": 2, "updates": 4},
    "delta": {},
}
MAX_SAMPLER_GAP = 0.1  # In a token's log-probability, on average. bfloat16 rounds by about 0.02.


def check_method(method: str, model: str) -> tuple[float, float]:
    """Two small steps through TRL. Returns the seconds of the second, and the peak memory."""
    options = METHOD_OPTIONS[method]
    config = make_config(method, "word_problems", model, method_options=options, **SIZES)
    built = config.build()
    task = CoinTossTurns() if method == "gigpo" else CoinToss()
    learner = Learner(task, built.policy, built.method, config.settings)

    sampled = learner.policy.play(task, task.problems(2, seed=0), 2, seed=0)
    gaps = (learner.context.score(sampled) - sampled.logprobs)[sampled.mask]
    if not gaps.abs().mean() < MAX_SAMPLER_GAP:
        raise CourseError(f"Sampling and scoring disagree, by {gaps.abs().mean():.2g} a token.")

    clock: list[float] = []
    config.train(learner, lambda _: clock.append(time.perf_counter()))
    trained = [weight for name, weight in learner.policy.trainable().items() if "lora_B" in name]
    if not all(weight.isfinite().all() and weight.any() for weight in trained):
        raise CourseError("The adapter did not move, or is not finite.")
    return clock[1] - clock[0], peak_on(learner.policy.device)


def check_gpu() -> list[Row]:
    """A method that fails or runs out of time gets a row that misses, and the rest go on."""
    deadline = time.monotonic() + SECONDS_IN_ALL
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        save_random_qwen3(Path(folder), QWEN3_06B)
        for done, method in enumerate(METHOD_OPTIONS):
            allowed = (deadline - time.monotonic()) / (len(METHOD_OPTIONS) - done)
            # A fresh process, so that the peak is this method's alone.
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                try:
                    seconds, peak = pool.apply_async(check_method, (method, folder)).get(allowed)
                except Exception as error:
                    print(f"{method} failed: {type(error).__name__} {error}", file=sys.stderr)
                    rows.append(
                        row(f"{method} trains", 0, 1, 1, "runs") | {"measured": 0, "baseline": 1}
                    )
                    continue
            rows.append(row(f"{method} step", 30, seconds, 1, "s"))
            rows.append(row(f"{method} peak memory", 16, peak / 1e9, 1, "GB"))
    return rows
