"""Who is entered: the course's methods, three controls, and anything that a user brings."""

import hashlib
import pickletools
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import torch

from course.credit import METHODS, Context, method_class
from course.credit.english import STORED
from course.credit.episode_level.grpo import GRPO
from course.credit.functions import is_estimator, method_class_of
from course.credit.method import Method, construct
from course.credit.oracle import Oracle
from course.episodes import Episodes, PerToken
from course.errors import CourseError, one_of, without_numpy
from course.experiments.pool import ALL_TASKS, Pool
from course.experiments.runs import Timer
from course.experiments.workers import MISNAMED, OK, Job, describe
from course.plumbing.helpers import is_users, with_helpers
from course.plumbing.user_files import NoSuchClass, in_full, locate, names_a_file


class RandomCredit(Method):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        generator = torch.Generator().manual_seed(context.rng.getrandbits(63))
        return torch.randn(episodes.mask.shape, generator=generator)


class NegatedOracle(Oracle):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return -super().credit(episodes, context)


class TenTimesGRPO(GRPO):
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return 10 * super().credit(episodes, context)


# They test the scores, so the arena grades them and does not train them.
CONTROLS: dict[str, type[Method]] = {
    "random": RandomCredit,
    "negated": NegatedOracle,
    "grpo_times_10": TenTimesGRPO,
}
YARDSTICKS = ("grpo", "oracle")


@dataclass(frozen=True)
class Entry:
    """A row of the table. `method` is a name, "file.py:NAME", a class or a function of a batch."""

    name: str
    method: str | Callable[..., Any]
    options: Mapping[str, Any] = field(default_factory=dict)
    graded_only: bool = False

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name.strip()):
            raise CourseError(f"An entry's name must be some text, but it is {self.name!r}.")
        object.__setattr__(self, "options", {k: without_numpy(v) for k, v in self.options.items()})
        if not isinstance(self.method, str):
            if not is_estimator(self.method):
                raise CourseError(
                    f"{self.method!r} is not a method. Give the class itself, without brackets. "
                    "It must subclass course.credit.Method and define `credit`, or be a function "
                    "of a batch."
                )
        elif names_a_file(self.method):
            object.__setattr__(self, "method", in_full(self.method))
        else:
            object.__setattr__(
                self, "method", one_of("estimator", self.method, METHODS | CONTROLS | STORED)
            )

    @classmethod
    def of(cls, method: "Estimator", **options: Any) -> "Entry":
        """An entry that is named after its method and options."""
        if isinstance(method, Entry):
            return method
        method = cls("unnamed", method).method
        name = Path(method).name if isinstance(method, str) else method_class_of(method).__name__
        return cls(", ".join([name, *(f"{k}={v}" for k, v in options.items())]), method, options)

    @property
    def sees_truth(self) -> bool:
        return self.method in ("oracle", "negated")

    @property
    def is_trained(self) -> bool:
        return not self.graded_only and self.method not in CONTROLS

    def load(self) -> type[Method]:
        if not isinstance(self.method, str):
            return method_class_of(self.method)
        if self.method in STORED.keys() - METHODS.keys() - CONTROLS.keys():
            raise NoSuchClass(f"{self.method} is a control of the task english alone.")
        return CONTROLS.get(self.method) or method_class(self.method)

    @property
    def source(self) -> str:
        """The method's file, if it has one."""
        is_file = isinstance(self.method, str) and names_a_file(self.method)
        return str(locate(str(self.method))[0]) if is_file else ""

    def apart_from(self, sources: Mapping[str, str]) -> "Entry":
        """With enough of its path in its name to tell it from a row that another file has."""
        entry = self
        for folder in Path(self.source).parents:
            other = sources.get(entry.name) or self.source
            if other == self.source or not Path(other).exists():  # It may have been moved.
                break
            entry = replace(entry, name=f"{folder.name}/{entry.name}")
        return entry

    def fingerprint(self) -> str:
        """Changes with the options or the code, so that no saved trial outlives an edit."""
        kinds = self.load().__mro__
        names = [kind.__module__ for kind in kinds]
        parts = [kinds[0].__name__.encode(), repr(sorted(self.options.items())).encode()]
        if not isinstance(self.method, str):  # A class from a notebook has no file.
            parts.append(cloudpickle.dumps(self.method))
            names += [word for _, word, _ in pickletools.genops(parts[-1]) if type(word) is str]
        paths = (getattr(sys.modules.get(name), "__file__", None) for name in names)
        files = [Path(path) for path in paths if path and Path(path).is_file()]
        files += with_helpers(file for file in files if is_users(file) and file.suffix == ".py")
        parts += [file.read_bytes() for file in dict.fromkeys(files)]
        return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def told_apart(entries: Iterable[Entry], sources: Mapping[str, str]) -> list[Entry]:
    """`sources` has the file of each row that a folder already holds."""
    taken, found = dict(sources), []
    for entry in entries:
        found.append(entry.apart_from(taken))
        taken[found[-1].name] = entry.source
    return found


class Entrant(NamedTuple):
    """An entry whose code has been found. It makes the jobs in which its method takes part."""

    entry: Entry
    fingerprint: str

    def job(self, key: str, task: str, seed: int, work: Callable[[Method, Timer], Any]) -> Job:
        entry = self.entry
        key = f"{self.fingerprint}/{entry.sees_truth}/{key}"
        return Job(key, partial(_with_method, entry, work), seed, entry.name, task)


def _with_method(entry: Entry, work: Callable[[Method, Timer], Any], timer: Timer) -> Any:
    with timer():
        method = construct(entry.load(), entry.options)
    return work(method, timer)


def _fingerprint(entry: Entry, timer: Timer) -> str:
    with timer():
        try:
            construct(entry.load(), entry.options)
        except CourseError as error:
            raise NoSuchClass(describe(error)) from error
        return entry.fingerprint()


def admit(pool: Pool, entry: Entry) -> Entrant:
    """Refuse a wrong name or option at once. Code that fails gets its row like any other."""
    result = pool.workers[0].run(Job("", partial(_fingerprint, entry)))
    if result["status"] == MISNAMED:
        raise CourseError(result["reason"])
    if result["status"] != OK:
        pool.stops[entry.name, ALL_TASKS] = result
    return Entrant(entry, result.get("value", ""))


Estimator = str | Callable[..., Any] | Entry
