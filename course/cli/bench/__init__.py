"""`course bench`: speed and memory, each beside its baseline or its limit."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from course.cli.bench.answers import bench_answers
from course.cli.bench.arena import bench_arena
from course.cli.bench.chapters import bench_chapters
from course.cli.bench.diagnose import bench_diagnose
from course.cli.bench.explain import bench_explain
from course.cli.bench.lens import bench_lens
from course.cli.bench.marking import bench_marking
from course.cli.bench.overheads import bench_overheads
from course.cli.bench.presets import bench_presets
from course.cli.bench.pretrained import bench_memory
from course.cli.bench.rollouts import bench_rollouts
from course.cli.bench.scaling import bench_scaling
from course.cli.bench.timing import Row
from course.cli.bench.trainers import bench_trainers
from course.errors import one_of


def run_benchmarks(root: Path, only: str | None = None) -> list[Row]:
    parts: dict[str, Callable[[], list[Row]]] = {
        "trainers": bench_trainers,
        "rollouts": bench_rollouts,
        "scaling": bench_scaling,
        "overheads": bench_overheads,
        "answers": bench_answers,
        "arena": bench_arena,
        "chapters": partial(bench_chapters, root),
    }
    # These need 7 GB, a browser, a download, nbgrader or a long wait.
    on_request: dict[str, Callable[[], list[Row]]] = {
        "memory": bench_memory,
        "presets": bench_presets,
        "lens": bench_lens,
        "diagnose": bench_diagnose,
        "explain": bench_explain,
        "marking": partial(bench_marking, root),
    }
    chosen = [one_of("part", only, parts | on_request)] if only else list(parts)
    parts |= on_request
    return [found for name in chosen for found in parts[name]()]
