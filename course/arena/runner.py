"""Run the arena in a folder, which it resumes and adds to."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from course.arena.answer import best_published
from course.arena.entries import CONTROLS, YARDSTICKS, Entry, Estimator, told_apart
from course.arena.report import write_report
from course.arena.results import RESULTS_FILE, Results, compact, load_results, save_results
from course.arena.schedule import Schedule
from course.arena.suite import (
    ALL_EVENTS,
    EVENTS_BY_VERSION,
    SUITES,
    SUITES_BY_VERSION,
    USUAL_TASKS_BY_VERSION,
)
from course.arena.tasks import ARENA_DATA, TextEvent
from course.arena.trials import FAILED
from course.credit import CORE_METHODS, METHODS, Method
from course.errors import CourseError, one_of, require_number, require_whole
from course.plumbing.files import claim, holds_other_files
from course.plumbing.limits import MOST_WORKERS
from course.plumbing.processes import usable_cores

TIMEOUT = 120.0  # Seconds for one call. AgentPRM's first takes about 30 in the text world.
TRIALS_FILE = "trials.jsonl"
# Chapter 14's ablations. They are about credit, so they are not trained.
VARIANTS = (
    replace(Entry.of("ppo", lam=0), graded_only=True),
    replace(Entry.of("stitch", memory=0), graded_only=True),
)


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
        one_of("task", t, ALL_EVENTS) for t in ([tasks] if isinstance(tasks, str) else tasks or ())
    }
    workers = usable_cores() if workers is None else workers
    require_whole("workers", workers, 1, MOST_WORKERS)
    require_number("timeout", timeout, 0.1, 10**6)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch if out is None else out)
        version = _earlier(folder, suite).suite_version  # Refuse a wrong folder before writing.
        chosen, sizes = _tasks(named, version, folder), SUITES_BY_VERSION[version][suite]
        with (
            claim(folder, "running the arena"),
            Schedule(folder / TRIALS_FILE, workers, timeout, progress) as schedule,
        ):
            schedule.load(entries)
            table = dict(_earlier(folder, suite).entries)
            for name, entry in compact(schedule.compete(entries, chosen, sizes)).items():
                earlier = table.get(name, {})
                # Any upgrade changes a yardstick's fingerprint, but the suite fixes its results.
                if name in YARDSTICKS or earlier.get("fingerprint") == entry["fingerprint"]:
                    entry["tasks"] = earlier.get("tasks", {}) | entry["tasks"]
                table[name] = entry
            results = Results(suite, table, version)
            if out is not None:
                save_results(results, folder)
                write_report(results, folder)
    return results


def _entries(
    estimators: Estimator | Iterable[Estimator] | None, sources: dict[str, str]
) -> list[Entry]:
    if estimators is None:
        estimators = [*CORE_METHODS, *CONTROLS]
    listed = [estimators] if isinstance(estimators, str | type | Entry | Method) else estimators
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


def _tasks(named: set[str], version: int, folder: Path) -> list[str]:
    if lacking := named - set(EVENTS_BY_VERSION[version]):
        raise CourseError(
            f"{folder} holds version {version} of the suite, which has no task {min(lacking)}. "
            "Choose another --out."
        )
    return [task for task in ALL_EVENTS if task in (named or USUAL_TASKS_BY_VERSION[version])]


def _earlier(folder: Path, suite: str) -> Results:
    if folder.exists() and not folder.is_dir():
        raise CourseError(f"{folder} is a file. Give --out a folder.")
    if not (folder / TRIALS_FILE).exists() and holds_other_files(folder):
        raise CourseError(f"{folder} holds other files. Give --out a new or empty folder.")
    if not (folder / RESULTS_FILE).exists():
        return Results(suite, {})
    earlier = load_results(folder)
    if earlier.suite != suite:
        raise CourseError(
            f"{folder} holds the {earlier.suite} suite, which cannot be mixed with the {suite} "
            "suite. Choose another --out."
        )
    # An entry that failed everywhere holds no measurement, and would only repeat an old typo.
    entries = {
        name: entry
        for name, entry in earlier.entries.items()
        if any(bout["status"] != FAILED for bout in entry["tasks"].values())
    }
    return replace(earlier, entries=entries)


def record_arena(out: Path = ARENA_DATA, workers: int | None = None) -> Path:
    """Run the full suite on the core methods, on `VARIANTS`, and on the controls."""
    unfinished = out / "arena.partial"
    roster: list[Estimator] = [*CORE_METHODS, *VARIANTS, *CONTROLS]
    results = run_arena(roster, unfinished, suite="full", workers=workers, timeout=5 * TIMEOUT)
    if results.failures:
        raise CourseError(f"Nothing was recorded, because of these failures: {results.failures}")
    path = save_results(results, out)
    shutil.rmtree(unfinished)
    return path


def record_policies(out: Path = ARENA_DATA) -> list[Path]:
    """Train the strong policies in text again. On another CPU that changes the suite."""
    return [e.train_adapter(out) for e in ALL_EVENTS.values() if isinstance(e, TextEvent)]
