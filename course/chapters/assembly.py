"""Judge a student's larger piece, by running it beside the right one and the usual wrong ones."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import torch
from torch import Tensor

from course.chapters.exercise import Exercise, Fault, Verdict, verdict_on
from course.chapters.sources import mistaken, solved
from course.credit import Context
from course.credit.method import Method
from course.episodes import Episodes, concatenate
from course.plumbing.seeding import seeded
from course.policies import LanguagePolicy, load_language_policy
from course.tasks import ArithmeticChains, Chain, TextWorld
from course.tasks.world.layout import SHORTEST_ROUTE, house

Results = Mapping[str, Any]  # By what a reader would call each, such as "The credit".


@dataclass(frozen=True)
class Assembly:
    """`trial` puts a function or a class through its paces, with the same results every time.

    It gets an instance of a `Method`, and anything else as it is. It may raise a `Fault`.
    """

    solution: Any
    trial: Callable[[Any], Results]
    mistakes: Mapping[str, Any]  # Each hint, with a version that makes its mistake.

    def judge(self, attempt: Any) -> Verdict:
        try:
            found = self._results(attempt)
        except Exception as error:  # Whatever the student's code does, Run All must finish.
            return verdict_on(error, attempt)
        if not (fault := _first_fault(found, self._results(self.solution))):
            return Verdict("correct", "It matches the reference.")
        for hint, mistake in self.mistakes.items():
            with suppress(Fault):
                if not _first_fault(found, self._results(mistake)):
                    return Verdict("wrong", hint)
        return Verdict("wrong", fault)

    def _results(self, attempt: Any) -> Results:
        is_method = isinstance(attempt, type) and issubclass(attempt, Method)
        with seeded(0):
            return self.trial(attempt() if is_method else attempt)

    def adopted(self, attempt: Any) -> Any:
        return attempt


def _first_fault(found: Results, expected: Results) -> str:
    for name, wanted in expected.items():
        if not isinstance(wanted, Tensor):
            if found[name] != wanted:
                return f"{name} is {found[name]!r:.200}, where the reference has {wanted!r:.200}."
            continue
        if not isinstance(got := found[name], Tensor):
            return f"{name} must be a tensor, not {type(got).__name__}. Is a `return` missing?"
        if got.shape != wanted.shape:
            return f"{name} has shape {tuple(got.shape)}, but needs {tuple(wanted.shape)}."
        is_off = ~torch.isclose(got.double(), wanted.double(), rtol=2e-3, atol=2e-4, equal_nan=True)
        if is_off.any():
            place = is_off.nonzero()[0].tolist()
            where = f" at {place}" if place else ""
            own, right = (float(part.detach()[tuple(place)]) for part in (got, wanted))
            return f"{name} is {own:.4g}{where}, where the reference has {right:.4g}."
    return ""


def credit_of(method: Method, episodes: Episodes, context: Context) -> Any:
    """Training ignores whatever is on the padding, and casts the rest, so a check does too."""
    credit = method.credit(episodes.select(slice(None)), context)
    is_whole = isinstance(credit, Tensor) and credit.shape == episodes.mask.shape
    return torch.where(episodes.mask, credit.detach().float(), 0.0) if is_whole else credit


@cache
def shared_policy(model: str = "tiny") -> LanguagePolicy:
    return load_language_policy(model, lora_layers="last_mlp")


def written_chains() -> tuple[Episodes, Context]:
    """Two groups of three completions, which differ in length and in where they go wrong."""
    task, policy = ArithmeticChains(10, filler=0), shared_policy()
    short, long = Chain(7, ("*7", "+3", "-4")), Chain(2, ("*7", "+3", "*3", "-4", "*7") * 2)
    groups = []
    for problem, slips in ((short, (0, 2)), (long, (None, 5))):
        right = task.solution(problem)
        others = [
            right if step is None else task.rewrite(problem, right, step, 6) for step in slips
        ]
        groups.append(policy.replay(task, problem, [right, *others]))
    return concatenate(groups), Context(task, policy, prompts=2, group_size=3)


def played_errands() -> tuple[Episodes, Context]:
    """Two groups of three episodes in one house. Some win, and the others stop early."""
    task, policy, back = TextWorld(), shared_policy("tiny-agent"), ["go west", "go east"]
    scripts = [SHORTEST_ROUTE, back + SHORTEST_ROUTE, back + ["look"] * 3]
    others = [["look", *SHORTEST_ROUTE], ["go west"] * 4, [*back, "go east"]]
    episodes = concatenate([policy.replay_turns(task, house(), s) for s in (scripts, others)])
    return episodes, Context(task, policy, prompts=2, group_size=3)


class FromSource:
    """An exercise whose answer is read from its chapter, and whose mistakes are edits to that.

    `trial` is an `Exercise`'s cases, or an `Assembly`'s function. Each mistake is a hint, with
    old and new texts in turn.
    """

    chapter = name = ""  # These are set when the exercises are gathered.

    def __init__(self, trial: Any, edits: Mapping[str, Sequence[str]]) -> None:
        self.trial = trial
        self.edits = edits

    @cached_property
    def check(self) -> Exercise | Assembly:
        solution = getattr(solved(self.chapter), self.name)
        mistakes = {hint: mistaken(self.chapter, self.name, e) for hint, e in self.edits.items()}
        return (Assembly if callable(self.trial) else Exercise)(solution, self.trial, mistakes)

    def __getattr__(self, name: str) -> Any:
        if name not in ("solution", "mistakes", "judge", "adopted"):
            raise AttributeError(name)
        return getattr(self.check, name)
