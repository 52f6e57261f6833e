"""The quick suite's time for a user's first estimator, with GRPO and the oracle scored afresh."""

import subprocess
import sys
import tempfile
import time

from course.arena import template
from course.cli.bench.timing import Row, row

LIMIT = 60.0


def bench_arena() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        options = [f"--estimator={template.__file__}:MyMethod", f"--out={folder}", "--workers=2"]
        started = time.perf_counter()
        command = [sys.executable, "-m", "course", "arena", *options]
        subprocess.run(command, check=True, capture_output=True)
        seconds = time.perf_counter() - started
    return [row("quick arena with two workers, against its limit", LIMIT, seconds, 1.0, "s")]
