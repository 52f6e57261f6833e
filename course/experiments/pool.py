"""Share jobs among workers, and save each value as it comes, so that nothing is done twice."""

import json
import queue
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from tqdm import tqdm

from course.errors import require_number, require_whole
from course.experiments.workers import HUNG, OK, Job, JobResult, Worker
from course.plumbing.limits import MAX_WORKERS
from course.plumbing.processes import usable_cores

ALL_TASKS = ""
NO_TIMEOUT = 10**6


class Pool:
    """Use it in a `with` block, which stops the workers. By default it has one for each core."""

    def __init__(
        self, log: Path, workers: int | None, timeout: float = NO_TIMEOUT, progress: bool = True
    ) -> None:
        workers = usable_cores() if workers is None else workers
        require_whole("workers", workers, 1, MAX_WORKERS)
        require_number("timeout", timeout, 0.1, NO_TIMEOUT)
        self.log = log
        self.progress = progress
        self.workers = [Worker(timeout) for _ in range(workers)]
        self.values: dict[str, Any] = {}
        self.stops: dict[tuple[str, str], JobResult] = {}  # By owner and task.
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

    def stop_of(self, owner: str, task: str = ALL_TASKS) -> JobResult | None:
        return self.stops.get((owner, ALL_TASKS)) or self.stops.get((owner, task))

    def run(self, jobs: Sequence[Job], title: str) -> None:
        """Afterwards each job's key is in `values`, unless its owner has stopped."""
        idle = queue.SimpleQueue[Worker]()
        for worker in self.workers:
            idle.put(worker)
        halted = set(self.stops)

        def scope(job: Job, result: JobResult) -> tuple[str, str]:
            # Waiting for a hung estimator on every other task too would take minutes.
            return job.owner, ALL_TASKS if result["status"] == HUNG else job.task

        def work(job: Job) -> JobResult | None:
            if {(job.owner, ALL_TASKS), (job.owner, job.task)} & halted:
                return None
            worker = idle.get()
            result = worker.run(job)
            if result["status"] != OK:
                halted.add(scope(job, result))
            idle.put(worker)
            return result

        waiting = [job for job in jobs if job.key not in self.values]
        done = len(jobs) - len(waiting)
        is_shown = self.progress and waiting
        with (
            tqdm(
                desc=title, total=len(jobs), initial=done, unit="run", disable=not is_shown
            ) as bar,
            self.log.open("a", encoding="utf-8") as log,
            ThreadPoolExecutor(len(self.workers)) as threads,
        ):
            futures = {threads.submit(work, job): job for job in waiting}
            try:
                for future in as_completed(futures):
                    if (result := future.result()) and result["status"] == OK:
                        saved = {futures[future].key: result["value"]}
                        print("\n" + json.dumps(saved), end="", file=log, flush=True)
                        self.values |= saved
                    bar.update()
            except BaseException:
                threads.shutdown(wait=False, cancel_futures=True)
                for worker in self.workers:
                    worker.kill()
                raise
        # Jobs start in order, so the first to fail is the same with any number of workers.
        for future, job in futures.items():
            if (result := future.result()) and result["status"] != OK:
                self.stops.setdefault(scope(job, result), result)
