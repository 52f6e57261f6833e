"""Carry out a comparison: tune each method, run the fresh seeds, and write the report."""

import hashlib
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from course.arena.comparison.report import write_report
from course.arena.comparison.results import (
    COMPARISON_FILE,
    Comparison,
    Contender,
    Setup,
    load_comparison,
    measure_run,
    save_comparison,
)
from course.arena.entries import Entrant, Entry, Estimator, admit, told_apart
from course.errors import CourseError, require_number, require_whole
from course.experiments.pool import Pool
from course.experiments.runs import Run
from course.experiments.tuning import Contest, tune_and_run
from course.experiments.workers import OK, Job
from course.plumbing.files import claim, holds_other_files
from course.plumbing.limits import MAX_SEEDS
from course.plumbing.spreadsheets import read_bytes
from course.plumbing.user_files import file_digest, names_a_file
from course.tasks import TASKS
from course.training import evaluate
from course.training.config import make_config
from course.training.defaults import as_stored, spelled_out
from course.training.presets import PRESETS

SEEDS, TUNING_SEEDS, TARGET = 10, 3, 0.8
MIN_SEEDS = 3
TUNING_SEEDS_FROM = 1_000_000
SEEDS_OF_A_COPY = 10_000_000  # Added for each time that a method is named again.


def compare(
    methods: Sequence[Estimator],
    task: str,
    out: str | Path | None = None,
    *,
    seeds: int = SEEDS,
    tuning_seeds: int = TUNING_SEEDS,
    first_seed: int = 0,
    target: float = TARGET,
    stop_at_target: bool | None = None,
    workers: int | None = None,
    timeout: float = 600,
    progress: bool = True,
    **run_options: Any,
) -> Comparison:
    """Which method learns `task` fastest? Without `out` nothing is kept. With it, a call resumes.

    `run_options` are those of `make_config`, such as `steps` or `task_options`. They hold for every
    method, and `learning_rate` is where each one's search begins.
    """
    earlier = load_comparison(out) if out and Path(out, COMPARISON_FILE).exists() else None
    saved = earlier.methods if earlier else {}
    if stop_at_target is None:
        stop_at_target = bool(earlier and earlier.setup.stops_at_target)
    offsets = _entries(methods, {name: method.source for name, method in saved.items()})
    wanted = plan(
        methods, task, seeds, tuning_seeds, first_seed, target, stop_at_target, **run_options
    )
    waiting = zip(offsets, wanted.methods.values(), strict=True)
    wanted = replace(wanted, methods={entry.name: method for (entry, _), method in waiting})
    if workers is None and wanted.setup.config.model not in PRESETS:
        workers = 1  # Each has its own copy of the model.
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch if out is None else out)
        require_room_for(wanted, folder)
        with Pool(folder / RUNS_FILE, workers, timeout, progress) as pool:
            _require_something_to_learn(wanted.setup)
            entrants = [(admit(pool, entry), offset) for entry, offset in offsets]
            with claim(folder, "comparing methods"):
                require_room_for(wanted, folder)
                if not (folder / COMPARISON_FILE).exists():
                    save_comparison(wanted, folder)  # It marks the folder as this comparison's.
                done = _carry_out(wanted, entrants, pool)
                if out is not None:
                    save_comparison(done, folder)
                    write_report(done, folder)
    return done


def plan(
    methods: Sequence[Estimator],
    task: str,
    seeds: int = SEEDS,
    tuning_seeds: int = TUNING_SEEDS,
    first_seed: int = 0,
    target: float = TARGET,
    stop_at_target: bool = False,
    **run_options: Any,
) -> Comparison:
    """The comparison that `compare` would carry out, with no runs yet."""
    require_whole("seeds", seeds, MIN_SEEDS, MAX_SEEDS)
    require_whole("tuning_seeds", tuning_seeds, 1, MAX_SEEDS)
    require_whole("first_seed", first_seed, 0, TUNING_SEEDS_FROM - MAX_SEEDS)
    return Comparison(
        replace(_setup(task, target, run_options), stops_at_target=stop_at_target),
        [int(first_seed) + i for i in range(seeds)],
        [TUNING_SEEDS_FROM + int(first_seed) + i for i in range(tuning_seeds)],
        {e.name: Contender("waiting", "It has not finished.") for e, _ in _entries(methods)},
    )


def _entries(
    methods: Sequence[Estimator], sources: dict[str, str] | None = None
) -> list[tuple[Entry, int]]:
    """Each with what is added to its seeds. A copy gets its own, and so shows what noise can do."""
    if not isinstance(methods, list | tuple) or not 2 <= len(methods) <= 64:
        raise CourseError("A comparison needs from 2 to 64 methods, such as: grpo oracle")
    entries, times, named = [], Counter[str](), dict[str, Entry]()
    for entry in told_apart(map(Entry.of, methods), sources or {}):
        if named.setdefault(entry.name, entry) != entry:
            raise CourseError(f"Two different methods are named '{entry.name}'. Rename one.")
        copy = times[entry.name]
        times[entry.name] += 1
        name = f"{entry.name} ({copy + 1})" if copy else entry.name
        entries.append((replace(entry, name=name), copy * SEEDS_OF_A_COPY))
    return entries


def _setup(task: str, target: float, run_options: dict[str, Any]) -> Setup:
    require_number("target", target, 0.01, 1)
    if own := run_options.keys() & {"seed", "method_options", "trainer", "trl_options"}:
        raise CourseError(f"A comparison sets {min(own)} itself. Leave it out.")
    options: dict[str, Any] = {"eval_problems": 128} | run_options
    config = spelled_out(make_config("grpo", task, trainer="loop", **options))
    require_number("The first learning rate", config.settings.learning_rate, 1e-12)
    digest = file_digest(task, "task") if names_a_file(task) else ""
    if path := config.task == "file" and config.task_options["path"]:
        digest = hashlib.sha256(read_bytes(Path(path))).hexdigest()
    return Setup(replace(config, method_options={}), target, digest[:12])


def _require_something_to_learn(setup: Setup) -> None:
    """Also meets a bad model or problem file once, before every method would fail on it."""
    learner = setup.config.build()
    start = evaluate(learner.task, learner.policy, setup.config.eval_problems)["success"]
    if start >= setup.target:
        raise CourseError(
            f"Success is already {start:.2f} before training, and the target is {setup.target:g}. "
            "Raise --target, or make the task harder."
        )


def _carry_out(wanted: Comparison, entrants: list[tuple[Entrant, int]], pool: Pool) -> Comparison:
    setup = wanted.setup
    task = setup.config.task

    def contest_of(entrant: Entrant, offset: int) -> Contest:
        def job(rate: float, seed: int) -> Job:  # A folder holds only one set-up.
            return entrant.job(
                f"{rate!r}/{seed}", task, seed, partial(measure_run, setup, rate, seed)
            )

        return Contest(
            job=job,
            score=lambda curve: Run(0, curve).mean_success(setup.budget, "episodes", setup.cap),
            first_rate=setup.config.settings.learning_rate,
            tuning_seeds=[seed + offset for seed in wanted.tuning_seeds],
            seeds=[seed + offset for seed in wanted.seeds],
            target=setup.cap,
        )

    def contender(entry: Entry, contest: Contest) -> Contender:
        if stop := pool.stop_of(entry.name, task):
            return Contender(stop["status"], stop["reason"])
        tuning = [
            Run(seed, curve, rate)
            for rate, curves in contest.tuning.items()
            for seed, curve in zip(contest.tuning_seeds, curves, strict=True)
        ]
        fresh = zip(contest.seeds, contest.values, strict=True)
        runs = [Run(seed, curve, contest.rate) for seed, curve in fresh]
        return Contender(OK, "", tuning, runs, entry.source)

    contests = [contest_of(entrant, offset) for entrant, offset in entrants]
    tune_and_run(pool, contests)
    entries = (entrant.entry for entrant, _ in entrants)
    pairs = zip(entries, contests, strict=True)
    return replace(wanted, methods={e.name: contender(e, contest) for e, contest in pairs})


RUNS_FILE = "runs.jsonl"


def require_room_for(wanted: Comparison, folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise CourseError(f"{folder} is a file. Give --out a folder.")
    if not (folder / COMPARISON_FILE).exists():
        # These are left by a comparison that was stopped before its first run.
        if holds_other_files(folder, [f"{COMPARISON_FILE}.partial"]):
            raise CourseError(f"{folder} holds other files. Give --out a new or empty folder.")
        return
    if differences := _differences(load_comparison(folder), wanted):
        raise CourseError(
            f"{folder} holds another comparison: {'; '.join(differences)}. Choose another --out, "
            "or repeat that comparison's command, to which you may add methods and seeds."
        )


def _differences(saved: Comparison, wanted: Comparison) -> list[str]:
    then, now = (
        as_stored(c.setup.config.flattened() | {"target": c.setup.target})
        | {"task file's digest": c.setup.problems_digest}
        | {"stop at target": c.setup.stops_at_target}
        | {"first seed": c.seeds[0], "number of tuning seeds": len(c.tuning_seeds)}
        for c in (saved, wanted)
    )
    # A built-in task has all its options stored, so one that is missing was added to it since.
    keys = list(then if then["task"] in TASKS else then | now)
    keys += [key for key in now if key.startswith("model_options.") and key not in keys]
    keys = ["task"] if then["task"] != now["task"] else keys
    found = [
        f"its {key.replace('_options.', ' option ')} is {then.get(key)!r}, not {now.get(key)!r}"
        for key in keys
        if then.get(key) != now.get(key)
    ]
    kept = [name for name, method in saved.methods.items() if method.runs]
    if left_out := [name for name in kept if name not in wanted.methods]:
        found.append(f"it also has {' and '.join(left_out)}")
    if kept and len(saved.seeds) > len(wanted.seeds):
        found.append(f"it has {len(saved.seeds)} seeds, not {len(wanted.seeds)}")
    return found
