"""The full suite's grades for the methods of chapters 18 to 22, beside the core recording."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from course.arena.entries import YARDSTICKS, Entry
from course.arena.results import Results, compact, load_results, save_results
from course.arena.runner import TIMEOUT, TRIALS_FILE
from course.arena.schedule import Schedule
from course.arena.suite import SUITES, TABLES
from course.arena.tasks import ARENA_DATA
from course.arena.trials import OK
from course.credit import CORE_METHODS, METHODS
from course.errors import CourseError
from course.plumbing.processes import usable_cores

SURVEY_DATA = ARENA_DATA / "survey"


def load_survey(folder: Path = SURVEY_DATA) -> Results:
    """The recorded scores of every method in `METHODS`."""
    core, added = load_results(), load_results(folder)
    entries = dict(added.entries)
    for name in CORE_METHODS:
        entries[name] = {"tasks": core.entries[name]["tasks"] | entries[name]["tasks"]}
    return Results(added.suite, entries, added.suite_version)


def record_survey(out: Path = SURVEY_DATA, workers: int | None = None) -> Path:
    """Grade every method on each table that the core recording lacks. None is trained."""
    unfinished = out / "survey.partial"
    table: dict[str, dict] = {name: {"tasks": {}} for name in METHODS}
    unfinished.mkdir(parents=True, exist_ok=True)
    further = [name for name in METHODS if name not in CORE_METHODS]
    with Schedule(
        unfinished / TRIALS_FILE, workers or usable_cores(), 5 * TIMEOUT, True
    ) as schedule:

        def enter(names: Sequence[str], tasks: Sequence[str]) -> None:
            entries = [Entry(name, name, graded_only=True) for name in names]
            schedule.load(entries)
            for name, entry in compact(schedule.compete(entries, tasks, SUITES["full"])).items():
                table[name] = entry | {"tasks": table[name]["tasks"] | entry["tasks"]}

        enter(further, TABLES)
        enter(list(METHODS), ["search", "team"])
        # Text takes ten times as long, so only a method that suits no table is run there.
        unplaced = [
            n for n in further if all(t["status"] != OK for t in table[n]["tasks"].values())
        ]
        enter(unplaced, ["world"])
        enter([*YARDSTICKS, *unplaced], ["chains"])

    results = Results("full", table)
    if results.failures:
        raise CourseError(f"Nothing was recorded, because of these failures: {results.failures}")
    path = save_results(results, out)
    shutil.rmtree(unfinished)
    return path
