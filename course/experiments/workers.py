"""Run jobs in other processes, so that an estimator can crash or hang without harm.

These are plain subprocesses. With `multiprocessing`, a script would need a main guard, a notebook's
classes could not be sent, and one crash would break the whole pool.
"""

import faulthandler
import os
import pickle
import random
import re
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import torch

from course.errors import CourseError, DoesNotApply
from course.experiments.runs import Timer
from course.plumbing.user_files import NoSuchClass

OK, FAILED, HUNG, MISNAMED = "ok", "failed", "hung", "misnamed"
DOES_NOT_APPLY = "does not apply"
JobResult = dict[str, Any]  # A "status", with a "value" if it is OK and otherwise a "reason".


class Job(NamedTuple):
    """Its value depends on nothing but what it is given."""

    key: str  # Under which the value is saved.
    work: Callable[[Timer], Any]
    seed: int = 0
    owner: str = ""  # Once a job has failed, its owner's others on that task are dropped.
    task: str = ""


def run_job(job: Job, timer: Timer = nullcontext) -> JobResult:
    for seed in (random.seed, np.random.seed, torch.manual_seed):  # An estimator may use any.
        seed(job.seed)
    try:
        return {"status": OK, "value": job.work(timer)}
    except DoesNotApply as refusal:
        return {"status": DOES_NOT_APPLY, "reason": str(refusal)}
    except (Exception, SystemExit) as error:
        status = MISNAMED if isinstance(error, NoSuchClass) else FAILED
        return {"status": status, "reason": describe(error)}


def describe(error: BaseException) -> str:
    """The cause, and the last line of the user's own code that it passed through."""
    is_ours = isinstance(error, CourseError)
    cause = str(error) if is_ours else f"It raised {type(error).__name__}: {error}"
    frames = traceback.extract_tb(error.__traceback__)
    return cause + place_in([(frame.filename, frame.lineno or 0) for frame in reversed(frames)])


def place_in(frames: list[tuple[str, int]]) -> str:
    """The first of these lines that is neither the course's, a library's nor Python's."""
    ours = (
        Path(__file__).parents[1],
        Path(random.__file__).parent,
        Path(torch.__file__).parents[1],
    )
    for file, line in frames:
        if not file.startswith("<") and not any(map(Path(file).is_relative_to, ours)):
            return f" ({Path(file).name}, line {line})"
    return ""


class Worker:
    """A process that is started when it is needed, and again after it dies."""

    def __init__(self, timeout: float) -> None:
        self.timeout, self._folder = timeout, tempfile.TemporaryDirectory()
        self._last_words = Path(self._folder.name, "stack.txt")
        self._process: subprocess.Popen | None = None

    def start(self) -> subprocess.Popen:
        if self._process is None or self._process.poll() is not None:
            self.stop()
            program = "from course.experiments.workers import serve; serve()"
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", program, str(self.timeout), str(self._last_words)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
            )
        return self._process

    def run(self, job: Job) -> JobResult:
        process = self.start()
        assert process.stdin and process.stdout
        try:
            request = cloudpickle.dumps(job)
        except Exception as error:
            reason = f"It could not be sent to another process ({error}). Put it in a file."
            return {"status": FAILED, "reason": reason}
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)
        code = process.wait()
        stack = self._last_words.read_text("utf-8", "replace") if self._last_words.exists() else ""
        if not stack.startswith("Timeout"):
            reason = f"Its process ended with code {code}. It may have run out of memory."
            return {"status": FAILED, "reason": reason}
        place = place_in([(f, int(n)) for f, n in re.findall(r'File "(.*)", line (\d+)', stack)])
        reason = f"A call did not return within {self.timeout:g} s{place}. If it is only slow, "
        return {"status": HUNG, "reason": reason + "raise the timeout."}

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()

    def stop(self) -> None:
        if self._process is not None:
            with suppress(OSError), self._process:  # Leaving the block closes its pipes.
                self._process.kill()
        self._last_words.unlink(missing_ok=True)

    def close(self) -> None:
        self.stop()
        self._folder.cleanup()


def serve() -> None:
    """A worker's main loop. It ends when its parent closes the pipe."""
    timeout, last_words = float(sys.argv[1]), Path(sys.argv[2]).open("w")  # noqa: SIM115
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent stops us.
    # Keep the pipes for ourselves. What an estimator prints goes to standard error.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    torch.set_num_threads(1)  # More would change the rounding, and so the results.

    @contextmanager
    def timer() -> Iterator[None]:
        # This fires even while the estimator is stuck inside compiled code.
        faulthandler.dump_traceback_later(timeout, file=last_words, exit=True)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()

    with suppress(EOFError, BrokenPipeError):
        while request := pickle.load(requests):
            try:
                job = pickle.loads(request)
            except Exception as error:
                outcome = {"status": FAILED, "reason": describe(error)}
            else:
                outcome = run_job(job, timer)
            sys.stdout.flush()
            pickle.dump(outcome, replies)
            replies.flush()
