"""Estimates, not measurements, of each method's default run of Qwen3-0.6B on a modest GPU."""

import math
import tempfile
from pathlib import Path

import torch

from course.cli.bench.pretrained import PRESETS
from course.cli.bench.random_model import describe_qwen3
from course.cli.bench.timing import Row, row
from course.policies.decoding import rows_that_fit
from course.policies.footprint import QWEN3_06B, Footprint
from course.training.config import RunConfig, make_config
from course.training.estimates import Workload, estimate_memory

# Both are assumptions, meant to suit an old 16 GB card that must work in float32.
OPERATIONS_A_SECOND = 3e12
SECONDS_FOR_A_SAMPLED_TOKEN = 0.04  # However few the rows, Python must walk through the layers.


def estimated_seconds(config: RunConfig) -> float:
    work, gpu = Workload.of(config), torch.device("cuda")
    most = rows_that_fit(
        Footprint.of(work.shape, torch.float32), gpu, work.prompt + work.size.completion
    )
    chunks = sum(math.ceil(episodes / most) * times for episodes, times in work.sampling_calls())
    operations = 2 * estimate_memory(config, "cuda").weights / 4 * work.tokens_read()
    waiting = chunks * work.size.turns * work.size.completion * SECONDS_FOR_A_SAMPLED_TOKEN
    return waiting + operations / OPERATIONS_A_SECOND


def bench_presets() -> list[Row]:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        describe_qwen3(Path(folder), QWEN3_06B)
        for method, task in PRESETS:
            config, name = make_config(method, task, folder), f"{method} on {task}, estimated"
            rows += [
                row(f"{name} memory", 16, estimate_memory(config, "cuda").peak / 1e9, 1, "GB"),
                row(f"{name} time", 60, estimated_seconds(config) / 60, 1, "minutes"),
            ]
    return rows
