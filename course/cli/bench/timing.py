"""What the benchmarks share: a clock, and the row that each reports."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil
import torch

REPEATS = 3

Row = dict[str, Any]
# A name, and a function that sets up the work to be timed and returns it.
Contender = tuple[str, Callable[[], Callable[[], object]]]


def row(name: str, baseline: float, measured: float, target: float, unit: str) -> Row:
    """Lower measurements are better, so a higher ratio is."""
    return {
        "name": name,
        "ratio": round(baseline / measured, 3),
        "target": round(target, 3),
        "measured": round(measured, 4),
        "baseline": round(baseline, 4),
        "unit": unit,
    }


def share(name: str, outcomes: list[bool], target: float) -> Row:
    """The share of trials that went well."""
    passed = sum(outcomes)
    return row(name, passed, len(outcomes), target, "trials") | {
        "measured": passed,
        "baseline": len(outcomes),
    }


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def best_times(contenders: list[Contender]) -> dict[str, float]:
    """Each name's best median time, on one thread or on all."""
    all_threads = torch.get_num_threads()
    best: dict[str, float] = {}
    for threads in sorted({1, all_threads}):
        torch.set_num_threads(threads)
        # In turns, so that a busy spell on the machine slows every contender alike.
        rounds = [[seconds_of(set_up()) for _, set_up in contenders] for _ in range(REPEATS)]
        for (name, _), times in zip(contenders, zip(*rounds, strict=True), strict=True):
            best[name] = min(best.get(name, float("inf")), statistics.median(times))
    return best


def peak_bytes() -> int:
    """The most memory that this process has held."""
    status = Path("/proc/self/status")
    if status.exists():
        return 1024 * int(status.read_text("utf-8").split("VmHWM:")[1].split()[0])
    memory = psutil.Process().memory_info()
    return getattr(memory, "peak_wset", memory.rss)  # macOS tells psutil only the current size.
