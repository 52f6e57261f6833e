"""Carry out a comparison: tune each method, run the fresh seeds, and write the report."""

import hashlib
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from course.arena.comparison.folder import RUNS_FILE, require_room_for
from course.arena.comparison.report import write_report
from course.arena.comparison.results import (
    COMPARISON_FILE,
    Comparison,
    Contender,
    load_comparison,
    save_comparison,
)
from course.arena.comparison.runs import Ground, Run, RunRequest
from course.arena.entries import Entry, Estimator, told_apart
from course.arena.pool import Pool
from course.arena.trials import OK
from course.arena.tuning import chosen_rate, untried_rates
from course.errors import CourseError, require_number, require_whole
from course.plumbing.files import claim
from course.plumbing.limits import MOST_SEEDS, MOST_WORKERS
from course.plumbing.processes import usable_cores
from course.plumbing.spreadsheets import read_bytes
from course.plumbing.user_files import file_digest, names_a_file
from course.training import evaluate
from course.training.config import PRESETS, make_config
from course.training.defaults import spelled_out

SEEDS, TUNING_SEEDS, TARGET = 10, 3, 0.8
FEWEST_SEEDS = 3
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
    workers: int | None = None,
    timeout: float = 600,
    progress: bool = True,
    **run_options: Any,
) -> Comparison:
    """Which method learns `task` fastest? Without `out` nothing is kept. With it, a call resumes.

    `run_options` are those of `make_config`, such as `steps` or `task_options`. They hold for every
    method, and `learning_rate` is where each one's search begins.
    """
    saved = load_comparison(out).methods if out and Path(out, COMPARISON_FILE).exists() else {}
    offsets = _entries(methods, {name: method.source for name, method in saved.items()})
    require_number("timeout", timeout, 0.1, 10**6)
    wanted = plan(methods, task, seeds, tuning_seeds, first_seed, target, **run_options)
    waiting = zip(offsets, wanted.methods.values(), strict=True)
    wanted = replace(wanted, methods={entry.name: method for (entry, _), method in waiting})
    if workers is None:  # Each has its own copy of the model.
        workers = usable_cores() if wanted.ground.config.model in PRESETS else 1
    require_whole("workers", workers, 1, MOST_WORKERS)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch if out is None else out)
        require_room_for(wanted, folder)
        with Pool(folder / RUNS_FILE, workers, timeout, progress) as pool:
            _require_something_to_learn(wanted.ground)
            pool.load([entry for entry, _ in offsets])
            with claim(folder, "comparing methods"):
                require_room_for(wanted, folder)
                if not (folder / COMPARISON_FILE).exists():
                    save_comparison(wanted, folder)  # It marks the folder as this comparison's.
                done = _Race(wanted, offsets, pool).run()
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
    **run_options: Any,
) -> Comparison:
    """The comparison that `compare` would carry out, with no runs yet."""
    require_whole("seeds", seeds, FEWEST_SEEDS, MOST_SEEDS)
    require_whole("tuning_seeds", tuning_seeds, 1, MOST_SEEDS)
    require_whole("first_seed", first_seed, 0, TUNING_SEEDS_FROM - MOST_SEEDS)
    return Comparison(
        _ground(task, target, run_options),
        [int(first_seed) + i for i in range(seeds)],
        [TUNING_SEEDS_FROM + int(first_seed) + i for i in range(tuning_seeds)],
        {e.name: Contender("waiting", "It has not finished.") for e, _ in _entries(methods)},
    )


class _Race:
    def __init__(self, wanted: Comparison, entries: list[tuple[Entry, int]], pool: Pool) -> None:
        self.wanted, self.pool, self.ground = wanted, pool, wanted.ground
        self.entries = [entry for entry, _ in entries]
        self.offsets = {entry.name: offset for entry, offset in entries}
        self.tuning: dict[str, list[Run]] = {name: [] for name in self.offsets}
        self.first = self.ground.config.settings.learning_rate

    def run(self) -> Comparison:
        while rates := [(e, r) for e in self._standing() for r in self._untried(e)]:
            for name, runs in self._runs(rates, self.wanted.tuning_seeds, "tuning").items():
                self.tuning[name] += runs
        chosen = [(e, chosen_rate(self._shortfalls(e), self.first)) for e in self._standing()]
        fresh, methods = self._runs(chosen, self.wanted.seeds, "fresh seeds"), {}
        for entry in self.entries:
            if stop := self.pool.stop_of(entry, self.ground.config.task):
                methods[entry.name] = Contender(stop["status"], stop["reason"])
            else:
                methods[entry.name] = Contender(
                    OK, "", self.tuning[entry.name], fresh[entry.name], entry.source
                )
        return replace(self.wanted, methods=methods)

    def _standing(self) -> list[Entry]:
        return [e for e in self.entries if not self.pool.stop_of(e, self.ground.config.task)]

    def _shortfalls(self, entry: Entry) -> dict[float, float]:
        scores = self.ground.scores_by_rate(self.tuning[entry.name])
        return {rate: self.ground.target - score for rate, score in scores.items()}

    def _untried(self, entry: Entry) -> list[float]:
        return untried_rates(self._shortfalls(entry), self.first)

    def _runs(
        self, rates: Iterable[tuple[Entry, float]], seeds: list[int], title: str
    ) -> dict[str, list[Run]]:
        jobs = [
            (entry, RunRequest(self.ground, rate, seed + self.offsets[entry.name]))
            for entry, rate in rates
            for seed in seeds
        ]
        self.pool.run(jobs, title)
        found: dict[str, list[Run]] = {entry.name: [] for entry in self._standing()}
        for entry, request in jobs:
            if entry.name in found:
                curve = self.pool.value_of(entry, request)
                found[entry.name].append(Run(request.rate, request.seed, **curve))
        return found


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


def _ground(task: str, target: float, run_options: dict[str, Any]) -> Ground:
    require_number("target", target, 0.01, 1)
    if own := run_options.keys() & {"seed", "method_options", "trainer", "trl_options"}:
        raise CourseError(f"A comparison sets {min(own)} itself. Leave it out.")
    options: dict[str, Any] = {"eval_problems": 128} | run_options
    config = spelled_out(make_config("grpo", task, trainer="loop", **options))
    require_number("The first learning rate", config.settings.learning_rate, 1e-12)
    digest = file_digest(task, "task") if names_a_file(task) else ""
    if path := config.task == "file" and config.task_options["path"]:
        digest = hashlib.sha256(read_bytes(Path(path))).hexdigest()
    return Ground(replace(config, method_options={}), target, digest[:12])


def _require_something_to_learn(ground: Ground) -> None:
    """Also meets a bad model or problem file once, before every method would fail on it."""
    learner = ground.config.build()
    start = evaluate(learner.task, learner.policy, ground.config.eval_problems)["success"]
    if start >= ground.target:
        raise CourseError(
            f"Success is already {start:.2f} before training, and the target is {ground.target:g}. "
            "Raise --target, or make the task harder."
        )
