"""How fast completions are graded, and how long a large problem file takes to load."""

import json
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from course.cli.bench.timing import Row, peak_bytes, row, seconds_of
from course.errors import CourseError
from course.tasks import ProblemFile, WordProblems

COMPLETIONS, ROWS = 10_000, 100_000
ENDINGS = ("Answer: {}", "**Answer:** She has {} pens.", "So $\\boxed{{{}}}$.", "That leaves {}.")


def bench_answers() -> list[Row]:
    task = WordProblems(largest=10**6)  # No two answers alike, so that no cache helps.
    questions = task.problems(ROWS, seed=0)
    completions = [
        (q, f"{q.working}\n{ENDINGS[n % len(ENDINGS)].format(q.answer)}")
        for n, q in enumerate(questions[:COMPLETIONS])
    ]
    paid: list[bool] = []
    grading = seconds_of(lambda: paid.extend(task.grade(*pair).success for pair in completions))
    if not all(paid):
        raise CourseError("Right completions went unpaid, so the time means nothing.")
    records = [{"question": q.text, "answer": q.answer, "solution": q.working} for q in questions]
    # A fresh process, so that its peak memory is the loader's.
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
    ):
        (path := Path(scratch, "problems.json")).write_text(json.dumps(records), "utf-8")
        seconds, peak = pool.submit(_load, path).result()
    return [
        row(
            "grading 2,000 completions, against its limit",
            1.0,
            grading * 2000 / COMPLETIONS,
            1.0,
            "s",
        ),
        row("loading 100,000 problems, against its limit", 30.0, seconds, 1.0, "s"),
        row("the memory of that, against its limit", 1000.0, peak / 1e6, 1.0, "MB"),
    ]


def _load(path: Path) -> tuple[float, int]:
    return seconds_of(lambda: ProblemFile(path)), peak_bytes()
