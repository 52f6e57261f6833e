"""One piece of the arena's work. Its result depends on nothing but the entry and the trial."""

import random
import traceback
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch

from course.arena.entries import Entry
from course.arena.grading import grade
from course.arena.learning import learn
from course.arena.referee import DoesNotApply, Refereed, Timer
from course.arena.sealing import Foul
from course.arena.suite import EVENTS_BY_VERSION, SUITE_VERSION
from course.credit import Method
from course.credit.loading import construct
from course.errors import CourseError
from course.plumbing.user_files import NoSuchClass

OK, FAILED, HUNG, MISNAMED = "ok", "failed", "hung", "misnamed"
DOES_NOT_APPLY = "does not apply"
Outcome = dict[str, Any]  # A "status", with a "value" if it is OK and otherwise a "reason".


class Work(Protocol):
    """Anything that a worker can do with a method."""

    @property
    def task(self) -> str: ...

    @property
    def seed(self) -> int: ...

    @property
    def key(self) -> str:
        """Under which its result is saved."""

    def measure(self, method: Method, entry: Entry, timer: Timer) -> Any: ...


class Trial(NamedTuple):
    kind: str  # "load", "grade", "tune" or "learn"
    task: str = ""
    seed: int = 0
    strength: str = "weak"
    batches: int = 0
    rate: float = 0.0
    version: int = SUITE_VERSION

    @property
    def key(self) -> str:
        return "/".join(map(str, self))

    def measure(self, method: Method, entry: Entry, timer: Timer) -> Any:
        if self.kind == "load":
            with timer():
                return entry.fingerprint()
        refereed = Refereed(method, entry.sees_truth, timer)
        event = EVENTS_BY_VERSION[self.version][self.task]
        if self.kind == "grade":
            return grade(refereed, event, self.strength, self.seed, self.batches)
        return learn(refereed, event, self.rate, self.seed)


LOADING = Trial("load")


def run_trial(entry: Entry, trial: Work, timer: Timer = nullcontext) -> Outcome:
    for seed in (random.seed, np.random.seed, torch.manual_seed):  # An estimator may use any.
        seed(trial.seed)
    try:
        with timer():
            method = construct(entry.load(), entry.options)
        return {"status": OK, "value": trial.measure(method, entry, timer)}
    except DoesNotApply as refusal:
        return {"status": DOES_NOT_APPLY, "reason": str(refusal)}
    except (Exception, SystemExit) as error:
        is_bad_option = trial == LOADING and isinstance(error, CourseError)
        status = MISNAMED if isinstance(error, NoSuchClass) or is_bad_option else FAILED
        return {"status": status, "reason": describe(error)}


def describe(error: BaseException) -> str:
    """The cause, and the last line of the user's own code that it passed through."""
    is_ours = isinstance(error, CourseError | Foul)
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
