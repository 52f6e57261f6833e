"""The course's own results: the arena's scores, and a comparison for each further method."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from course.arena.comparison.studies import (
    ON_A_TABLE,
    ComparisonStudy,
    recorded_comparison,
)
from course.arena.comparison.views import written
from course.arena.entries import CONTROLS, YARDSTICKS, Entry, Estimator
from course.arena.results import Results, compact, load_results, save_results
from course.arena.runner import TIMEOUT, TRIALS_FILE, run_arena
from course.arena.schedule import compete
from course.arena.suite import ALL_BENCHMARKS, SUITES, TABLES
from course.arena.tasks import ARENA_DATA, TextBenchmark
from course.credit import CORE_METHODS, METHODS
from course.errors import CourseError
from course.experiments.intervals import mean_score
from course.experiments.pool import Pool
from course.experiments.workers import OK
from course.plumbing.markdown import markdown_table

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
    with Pool(unfinished / TRIALS_FILE, workers, 5 * TIMEOUT) as pool:

        def enter(names: Sequence[str], tasks: Sequence[str]) -> None:
            entries = [Entry(name, name, graded_only=True) for name in names]
            for name, entry in compact(compete(pool, entries, tasks, SUITES["full"])).items():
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


# These need text. The arena grades those that a tiny model can run.
UNTRAINED = ("int", "hicra", "hcapo", "sorl", "treg", "self_distill")
_SEARCHING = ["igpo", "sweet_rl"]
_IN_A_TEAM = [
    *("c3", "ccpo", "difference", "shapley", "m_grpo", "dr_mas", "sharp", "mappa", "llm_mca"),
    "qllm",
]
_OTHERS = [
    *("distill", "dpo", "red", "istar", "itpo", "spro", "prl", "pure", "finepo", "capo"),
    *("stepagent", "spo", "spo_tree", "tempo", "treerl", "scar", "turn_ppo", "archer", "poad"),
    *("tarl", "agent_lightning", "gspo", "cispo"),
]


def _rows(*names: str) -> dict[str, str]:
    return {name: name for name in ("grpo", *names)}


# The arena's own tasks: `luck`, `team` and `search`.
SURVEY_COMPARISONS = {
    "survey_luck": ComparisonStudy(
        "fork_chain",
        _rows("oracle", *_OTHERS),
        task_options={"horizon": 12, "forks": 3, "slip": 0.2},
        target=0.48,
        steps=64,
        **ON_A_TABLE,
    ),
    "survey_team": ComparisonStudy("team", _rows("oracle", *_IN_A_TEAM), steps=60, **ON_A_TABLE),
    "survey_search": ComparisonStudy("search", _rows(*_SEARCHING), steps=150, **ON_A_TABLE),
}


def markdown_comparisons() -> str:
    """Each method's gain over GRPO. One task's intervals hold together 19 times in 20."""
    rows = []
    for study in SURVEY_COMPARISONS:
        comparison = recorded_comparison(study)
        level = 1 - 0.05 / len(names := comparison.finished[1:])
        for name in names:
            pair = comparison.only("grpo", name)
            gaps = (pair.areas(name, u) - pair.areas("grpo", u) for u in ("episodes", "tokens"))
            leads = [written(mean_score(gap, level), "+.2f") for gap in gaps]
            task, rate = study.removeprefix("survey_"), comparison.methods[name].rate
            rows.append([f"`{name}`", task, f"{rate:g}", *leads, str(comparison.collapses(name))])
    header = [
        "method",
        "task",
        "learning rate",
        "gain over GRPO, equal episodes",
        "equal tokens",
        "collapsed",
    ]
    return markdown_table(header, rows)


# Ablations. They are about credit, so they are not trained.
VARIANTS = (
    replace(Entry.of("ppo", lam=0), graded_only=True),
    replace(Entry.of("stitch", memory=0), graded_only=True),
)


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
    return [e.train_adapter(out) for e in ALL_BENCHMARKS.values() if isinstance(e, TextBenchmark)]
