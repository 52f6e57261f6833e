"""Judge a student's function against the right answer and against the usual wrong ones."""

import inspect
import re
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, Literal

import torch
from torch import Tensor

from course.chapters.contents import SOURCES
from course.plumbing.files import MATERIAL

Function = Callable[..., Any]
Arguments = Sequence[Any]


@dataclass(frozen=True)
class Verdict:
    status: Literal["correct", "blank", "wrong"]
    message: str


BLANK = Verdict("blank", "Replace `raise NotImplementedError` with your code.")


@dataclass(frozen=True)
class _Result:
    value: Tensor
    gradients: list[Tensor]
    changed_its_input: bool

    def same_value(self, other: "_Result") -> bool:
        return _close(self.value, other.value)

    def same(self, other: "_Result") -> bool:
        return self.same_value(other) and all(map(_close, self.gradients, other.gradients))


@dataclass(frozen=True)
class Exercise:
    """`cases` starts with one small enough to work by hand, since feedback may quote it."""

    solution: Function
    cases: Sequence[Arguments]
    mistakes: Mapping[str, Function]  # Each hint, with a function that makes its mistake.

    def judge(self, attempt: Function) -> Verdict:
        try:
            results = [_call(attempt, case) for case in self.cases]
        except Exception as error:  # Whatever the student's code does, Run All must finish.
            return verdict_on(error, attempt)
        if any(result.changed_its_input for result in results):
            return Verdict(
                "wrong",
                "Your function changed one of its arguments. Write `x = x - y`, not `x -= y`.",
            )
        expected = [_call(self.solution, case) for case in self.cases]
        if all(map(_Result.same, results, expected)):
            return Verdict("correct", f"It passes all {len(self.cases)} cases.")
        for hint, mistake in self.mistakes.items():
            if all(map(_Result.same, results, (_call(mistake, case) for case in self.cases))):
                return Verdict("wrong", hint)
        failures = (
            t for t in zip(self.cases, results, expected, strict=True) if not t[1].same(t[2])
        )
        return Verdict("wrong", _describe(*next(failures)))

    def adopted(self, attempt: Function) -> Function:
        """The check looks only at values, so later cells get them in the type that they expect."""
        case = self.cases[0]
        expected, given = (f(*_copies(case)) for f in (self.solution, attempt))
        if not isinstance(expected, Tensor) or getattr(given, "dtype", None) == expected.dtype:
            return attempt
        follows_its_arguments = expected.dtype == _precision(case)

        @wraps(attempt)
        def conformed(*arguments: Any, **options: Any) -> Tensor:
            kind = _precision([*arguments, *options.values()]) if follows_its_arguments else None
            return torch.as_tensor(attempt(*arguments, **options)).to(kind or expected.dtype)

        return conformed


def _copies(case: Arguments) -> list[Any]:
    return [a.clone() if isinstance(a, Tensor) else a for a in case]


def _precision(arguments: Arguments) -> torch.dtype | None:
    kinds = [a.dtype for a in arguments if isinstance(a, Tensor) and a.is_floating_point()]
    return max(kinds, key=lambda kind: kind.itemsize, default=None)


class Fault(Exception):
    """A check has found what is wrong, and this says it."""


def verdict_on(error: Exception, attempt: Any) -> Verdict:
    """With the last line of the student's own that was running."""
    if isinstance(error, Fault):
        return Verdict("wrong", str(error))
    parts = vars(attempt).values() if isinstance(attempt, type) else [inspect.unwrap(attempt)]
    codes = [part.__code__ for part in map(inspect.unwrap, parts) if inspect.isfunction(part)]
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename in {code.co_filename for code in codes}]
    if isinstance(error, NotImplementedError):
        blanks = [code.co_name for code in codes if "NotImplementedError" in code.co_names]
        if not isinstance(attempt, type) or len(blanks) >= _blanks_in(attempt):
            return BLANK
        return Verdict("wrong", f"Still to write: {', '.join(f'`{name}`' for name in blanks)}.")
    place = (
        f"In `{own[-1].name}`, the line `{own[-1].line}`" if own and own[-1].line else "Your code"
    )
    return Verdict("wrong", f"{place} raised {type(error).__name__}: {error}")


def _blanks_in(attempt: type) -> int:
    """How many methods of this class the chapter leaves to the student."""
    sources = "".join(path.read_text("utf-8-sig") for path in MATERIAL.glob(SOURCES))
    found = re.search(rf"^class {attempt.__name__}\b.*?^# %%", sources, re.MULTILINE | re.DOTALL)
    return found[0].count("BEGIN SOLUTION") if found else 0


def _close(a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape and torch.allclose(a, b, rtol=1e-3, atol=1e-4, equal_nan=True)


def _call(function: Function, case: Arguments) -> _Result:
    """Call on copies of the arguments, and differentiate with respect to those that ask for it."""
    copies = _copies(case)
    with torch.enable_grad():
        returned = function(*copies)
    if returned is None:
        raise Fault("Your function returned nothing. Is a `return` missing?")
    if not isinstance(returned, Tensor | float | int):
        raise Fault(f"Your function returned a {type(returned).__name__}. Return a tensor.")
    value = torch.as_tensor(returned).double()
    pairs = [(a, copy) for a, copy in zip(case, copies, strict=True) if isinstance(a, Tensor)]
    leaves = [original for original, _ in pairs if original.requires_grad]
    gradients = [torch.zeros_like(leaf) for leaf in leaves]
    if leaves and value.requires_grad:
        # Unequal weights, so that errors in different entries cannot cancel.
        weighted = (value.flatten() * torch.linspace(1, 2, value.numel())).sum()
        gradients = list(torch.autograd.grad(weighted, leaves, materialize_grads=True))
    changed = any(not torch.equal(a.nan_to_num(), copy.nan_to_num()) for a, copy in pairs)
    return _Result(value.detach(), gradients, changed)


def _brief(value: Any) -> str:
    if not isinstance(value, Tensor):
        return repr(value)
    if value.numel() > 12:
        return f"a tensor of shape {tuple(value.shape)}"
    rounded = value.detach().double().round(decimals=3) if value.is_floating_point() else value
    return str(rounded.tolist())


def _describe(case: Arguments, got: _Result, expected: _Result) -> str:
    given = f"Given {', '.join(map(_brief, case))}"
    if got.value.shape != expected.value.shape:
        shapes = f"{tuple(got.value.shape)}, but it should be {tuple(expected.value.shape)}"
        return f"{given}, your result has shape {shapes}. Check each `dim` and `keepdim`."
    if got.same_value(expected):
        return "The values are right but the gradient is not. Look for `.detach()` or `.item()`."
    if got.value.numel() > 12:  # Too many to print.
        gaps = (got.value.double() - expected.value.double()).abs().nan_to_num(torch.inf)
        place = (gaps == gaps.max()).nonzero()[0].tolist()
        own, right = (_brief(result.value[tuple(place)]) for result in (got, expected))
        return f"{given}, you returned {own} at {place}. The answer there is {right}."
    return f"{given}, you returned {_brief(got.value)}. The answer is {_brief(expected.value)}."


def noise(*shape: int, seed: int = 0) -> Tensor:
    """Fixed random numbers. Cases differ in size on every axis, so a wrong axis cannot pass."""
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def ragged_mask(*lengths: int) -> Tensor:
    return torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
