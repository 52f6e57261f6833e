"""Share trials among workers, and save each result as it comes, so that nothing is done twice."""

import json
import queue
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from tqdm import tqdm

from course.arena.entries import Entry
from course.arena.trials import HUNG, LOADING, MISNAMED, OK, Outcome, Work
from course.arena.workers import Worker
from course.errors import CourseError

ALL_TASKS = ""
Job = tuple[Entry, Work]


class Pool:
    """Use it in a `with` block, which stops the workers."""

    def __init__(self, log: Path, workers: int, timeout: float, progress: bool) -> None:
        self.log, self.progress = log, progress
        self.workers = [Worker(timeout) for _ in range(workers)]
        self.fingerprints: dict[str, str] = {}
        self.values: dict[str, Any] = {}
        self.stops: dict[tuple[str, str], Outcome] = {}  # By the entry's name and the task.
        for line in log.read_bytes().splitlines() if log.exists() else ():
            with suppress(ValueError):  # A run that was killed may leave half a line.
                self.values |= json.loads(line)

    def __enter__(self) -> Self:
        for worker in self.workers:
            worker.start()
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self.workers:
            worker.close()

    def load(self, entries: Sequence[Entry]) -> None:
        """Refuse a wrong name or option at once. Code that fails gets its row like any other."""
        for entry in entries:
            outcome = self.workers[0].run(entry, LOADING)
            if outcome["status"] == MISNAMED:
                raise CourseError(outcome["reason"])
            if outcome["status"] != OK:
                self.stops[entry.name, ALL_TASKS] = outcome
            self.fingerprints[entry.name] = outcome.get("value", "")

    def _key(self, entry: Entry, trial: Work) -> str:
        return f"{self.fingerprints[entry.name]}/{entry.sees_truth}/{trial.key}"

    def value_of(self, entry: Entry, trial: Work) -> Any:
        return self.values[self._key(entry, trial)]

    def stop_of(self, entry: Entry, task: str) -> Outcome | None:
        return self.stops.get((entry.name, ALL_TASKS)) or self.stops.get((entry.name, task))

    def run(self, jobs: Sequence[Job], title: str) -> None:
        idle, halted = queue.SimpleQueue[Worker](), set(self.stops)
        for worker in self.workers:
            idle.put(worker)

        def scope(entry: Entry, trial: Work, outcome: Outcome) -> tuple[str, str]:
            # Waiting for a hung estimator on every other task too would take minutes.
            return entry.name, ALL_TASKS if outcome["status"] == HUNG else trial.task

        def work(entry: Entry, trial: Work) -> Outcome | None:
            if {(entry.name, ALL_TASKS), (entry.name, trial.task)} & halted:
                return None
            worker = idle.get()
            outcome = worker.run(entry, trial)
            if outcome["status"] != OK:
                halted.add(scope(entry, trial, outcome))
            idle.put(worker)
            return outcome

        waiting = [job for job in jobs if self._key(*job) not in self.values]
        done, hidden = len(jobs) - len(waiting), not (self.progress and waiting)
        bar = tqdm(desc=title, total=len(jobs), initial=done, unit="trial", disable=hidden)
        with (
            bar,
            self.log.open("a", encoding="utf-8") as log,
            ThreadPoolExecutor(len(self.workers)) as pool,
        ):
            futures = {pool.submit(work, *job): job for job in waiting}
            try:
                for future in as_completed(futures):
                    if (outcome := future.result()) and outcome["status"] == OK:
                        saved = {self._key(*futures[future]): outcome["value"]}
                        print("\n" + json.dumps(saved), end="", file=log, flush=True)
                        self.values |= saved
                    bar.update()
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                for worker in self.workers:
                    worker.kill()
                raise
        # Trials start in order, so the first to fail is the same with any number of workers.
        for future, job in futures.items():
            if (outcome := future.result()) and outcome["status"] != OK:
                self.stops.setdefault(scope(*job, outcome), outcome)
