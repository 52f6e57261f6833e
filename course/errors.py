"""The error that reports bad input, and the guards that raise it."""

import difflib
import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from importlib.util import find_spec
from numbers import Integral, Real
from typing import Any, TypeVar

T = TypeVar("T")


class CourseError(ValueError):
    """Bad input. The message names the cause and the fix, and the commands print only that."""


def one_of(kind: str, name: str, known: Iterable[str]) -> str:
    """Return `name` as `known` spells it. Letter case and hyphens do not matter."""
    options = list(known)
    tidy = str(name).strip().lower().replace("-", "_")
    if tidy in options:
        return tidy
    close = difflib.get_close_matches(tidy, options, n=1)
    guess = f" Did you mean '{close[0]}'?" if close else ""
    raise CourseError(f"Unknown {kind} '{name}'.{guess} Choose from: {', '.join(options)}.")


def look_up(kind: str, name: str, table: Mapping[str, T]) -> T:
    return table[one_of(kind, name, table)]


def without_numpy(value: Any) -> Any:
    """Python's own number in place of NumPy's, which JSON and `random` would refuse."""
    return value.tolist() if type(value).__module__ == "numpy" else value


def with_options(owner: str, make: Callable[..., T], options: Mapping[str, Any]) -> T:
    """Call `make(**options)`, naming any option that it does not take."""
    options = {name: without_numpy(value) for name, value in options.items()}
    parameters = inspect.signature(make).parameters
    if any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        return make(**options)
    return make(**{one_of(f"option of {owner}", k, parameters): v for k, v in options.items()})


def require_whole(name: str, value: object, least: int, most: int | None = None) -> None:
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (is_whole and least <= int(value) <= (math.inf if most is None else most)):  # type: ignore[call-overload]
        allowed = f"of at least {least}" if most is None else f"from {least} to {most}"
        raise CourseError(f"{name} must be a whole number {allowed}, but it is {value!r}.")


def require_number(name: str, value: object, least: float, most: float = math.inf) -> None:
    if not (isinstance(value, Real) and math.isfinite(value) and least <= float(value) <= most):
        allowed = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise CourseError(f"{name} must be a number {allowed}, but it is {value!r}.")


def require_teach_extra(module: str) -> None:
    if find_spec(module) is None:
        raise CourseError(
            f"This needs {module}, from the teach extra. In a clone, `python run.py book` installs "
            'that. In an environment of your own, run: pip install ".[teach]"'
        )


def require_flag(name: str, value: object) -> None:
    if not isinstance(without_numpy(value), bool):
        raise CourseError(f"{name} must be true or false, but it is {value!r}.")


class DoesNotApply(CourseError):
    """A method cannot work on this task. The arena and comparisons go on without it."""
