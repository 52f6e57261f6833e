"""Run the arena in a folder, which it resumes and adds to."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from course.arena.entries import CONTROLS, YARDSTICKS, Entry, Estimator, told_apart
from course.arena.report import write_report
from course.arena.results import (
    RESULTS_FILE,
    Results,
    best_published,
    compact,
    load_results,
    save_results,
)
from course.arena.schedule import compete
from course.arena.suite import ALL_BENCHMARKS, BENCHMARKS, SUITE_VERSION, SUITES
from course.credit import CORE_METHODS, METHODS
from course.errors import CourseError, one_of
from course.experiments.pool import Pool
from course.experiments.workers import FAILED
from course.plumbing.files import claim, holds_other_files

TIMEOUT = 120.0  # Seconds for one call. AgentPRM's first takes about 30 in the text world.
TRIALS_FILE = "trials.jsonl"


def run_arena(
    estimators: Estimator | Iterable[Estimator] | None = None,
    out: str | Path | None = None,
    *,
    suite: str = "quick",
    tasks: str | Sequence[str] | None = None,
    workers: int | None = None,
    timeout: float = TIMEOUT,
    progress: bool = True,
) -> Results:
    """Score the estimators beside GRPO and the oracle. By default, enter the core methods.

    An estimator of your own also meets the best published method.
    Without `out` nothing is kept. With it, estimators that were entered earlier keep their rows.
    """
    suite = one_of("suite", suite, SUITES)
    rows = {} if out is None else _earlier(Path(out), suite).entries
    entries = _entries(estimators, {name: row.get("source", "") for name, row in rows.items()})
    named = {
        one_of("task", t, ALL_BENCHMARKS)
        for t in ([tasks] if isinstance(tasks, str) else tasks or ())
    }
    chosen = [task for task in ALL_BENCHMARKS if task in (named or BENCHMARKS)]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch if out is None else out)
        with (
            Pool(folder / TRIALS_FILE, workers, timeout, progress) as pool,
            claim(folder, "running the arena"),
        ):
            table = dict(_earlier(folder, suite).entries)
            for name, entry in compact(compete(pool, entries, chosen, SUITES[suite])).items():
                earlier = table.get(name, {})
                # Any upgrade changes a yardstick's fingerprint, but the suite fixes its results.
                if name in YARDSTICKS or earlier.get("fingerprint") == entry["fingerprint"]:
                    entry["tasks"] = earlier.get("tasks", {}) | entry["tasks"]
                table[name] = entry
            results = Results(suite, table)
            if out is not None:
                save_results(results, folder)
                write_report(results, folder)
    return results


def _entries(
    estimators: Estimator | Iterable[Estimator] | None, sources: dict[str, str]
) -> list[Entry]:
    if estimators is None:
        estimators = [*CORE_METHODS, *CONTROLS]
    listed = (
        estimators
        if isinstance(estimators, Iterable) and not isinstance(estimators, str)
        else [estimators]
    )
    entries: list[Entry] = []
    for entry in told_apart(map(Entry.of, [*YARDSTICKS, *listed]), sources):
        if entry not in entries:
            entries.append(entry)
    if any(entry.name not in (*METHODS, *CONTROLS) for entry in entries):
        rival = Entry.of(best_published())
        entries += [rival] * (rival not in entries)
    for name, count in Counter(entry.name for entry in entries).items():
        if count > 1:
            raise CourseError(f"Two different estimators are named '{name}'. Rename one.")
    return entries


def _earlier(folder: Path, suite: str) -> Results:
    if folder.exists() and not folder.is_dir():
        raise CourseError(f"{folder} is a file. Give --out a folder.")
    if not (folder / TRIALS_FILE).exists() and holds_other_files(folder):
        raise CourseError(f"{folder} holds other files. Give --out a new or empty folder.")
    if not (folder / RESULTS_FILE).exists():
        return Results(suite, {})
    earlier = load_results(folder)
    if earlier.suite_version != SUITE_VERSION:
        raise CourseError(
            f"{folder} holds version {earlier.suite_version} of the suite, whose scores cannot be "
            f"mixed with today's. They are in its report.html. Enter anew, with another --out."
        )
    if earlier.suite != suite:
        raise CourseError(
            f"{folder} holds the {earlier.suite} suite, which cannot be mixed with the {suite} "
            "suite. Choose another --out."
        )
    # An entry that failed everywhere holds no measurement, and would only repeat an old typo.
    entries = {
        name: entry
        for name, entry in earlier.entries.items()
        if any(measured["status"] != FAILED for measured in entry["tasks"].values())
    }
    return replace(earlier, entries=entries)
