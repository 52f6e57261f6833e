"""Run trials in other processes, so that an estimator can crash or hang without harm.

These are plain subprocesses. With `multiprocessing`, a script would need a main guard, a notebook's
classes could not be sent, and one crash would break the whole pool.
"""

import faulthandler
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import cloudpickle
import torch

from course.arena.entries import Entry
from course.arena.trials import FAILED, HUNG, Outcome, Work, describe, place_in, run_trial


class Worker:
    """A process that is started when it is needed, and again after it dies."""

    def __init__(self, timeout: float) -> None:
        self.timeout, self._folder = timeout, tempfile.TemporaryDirectory()
        self._last_words = Path(self._folder.name, "stack.txt")
        self._process: subprocess.Popen | None = None

    def start(self) -> subprocess.Popen:
        if self._process is None or self._process.poll() is not None:
            self.stop()
            program = "from course.arena.workers import serve; serve()"
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", program, str(self.timeout), str(self._last_words)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
            )
        return self._process

    def run(self, entry: Entry, trial: Work) -> Outcome:
        process = self.start()
        assert process.stdin and process.stdout
        try:
            request = cloudpickle.dumps((entry, trial))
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
                entry, trial = pickle.loads(request)
            except Exception as error:
                outcome = {"status": FAILED, "reason": describe(error)}
            else:
                outcome = run_trial(entry, trial, timer)
            sys.stdout.flush()
            pickle.dump(outcome, replies)
            replies.flush()
