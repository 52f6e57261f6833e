"""Each chapter's time and memory, and its widgets' speed."""

import json
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from nbformat.v4 import new_code_cell

from course.chapters.contents import number_of
from course.cli.bench.timing import Row, peak_bytes, row, seconds_of
from course.delivery.authoring.execute import execute
from course.delivery.authoring.notebooks import read_source
from course.delivery.authoring.targets import chapter_sources
from course.views.explorer import Explorer, positions_of


def bench_chapters(root: Path) -> list[Row]:
    """Run each solution at full size in a fresh kernel, then move all of its widgets' controls."""
    rows = []
    for path in chapter_sources(root):
        notebook, name = read_source(path), f"chapter {number_of(path)}"
        notebook.cells.append(new_code_cell(_REPORT_CELL))
        report = json.loads(execute(notebook, path.name).cells[-1].outputs[0].text)
        rows += [
            row(f"{name} run time", 120, report["seconds"], 1, "s"),
            row(f"{name} peak memory", 2000, report["megabytes"], 1, "MB"),
            row(f"{name} slowest widget redraw", 100, report["milliseconds"], 1, "ms"),
        ]
    return rows


# The clock is read before the benchmark's own imports. IPython keeps displayed values in Out.
_REPORT_CELL = """
import psutil, time
elapsed = time.time() - psutil.Process().create_time()
from course.cli.bench.chapters import kernel_report
print(kernel_report(elapsed, Out.values()))
"""


def kernel_report(seconds: float, displayed: Iterable[object]) -> str:
    megabytes = peak_bytes() / 1e6
    explorers = (shown for shown in displayed if isinstance(shown, Explorer))
    slowest = max(map(_slowest_control, explorers), default=1e-6)
    return json.dumps({"seconds": seconds, "megabytes": megabytes, "milliseconds": 1000 * slowest})


def _slowest_control(explorer: Explorer) -> float:
    """The longest time that any move of any control takes to redraw."""
    times = []
    for control in explorer.controls.values():
        for name, value in positions_of(control):
            times.append(seconds_of(partial(setattr, control, name, value)))
    return max(times)
