"""Options that are declared once, as annotated fields, and checked by pydantic."""

import inspect
import re
from collections.abc import Sequence
from dataclasses import fields
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from course.errors import CourseError, one_of, without_numpy
from course.plumbing.limits import MAX_EPISODES, MAX_REPEATS, MAX_STEPS, MAX_TOKENS

Share = Annotated[float, Field(ge=0, le=1)]
NonNegative = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Repeats = Annotated[int, Field(ge=1, le=MAX_REPEATS)]
Tokens = Annotated[int, Field(ge=1, le=MAX_TOKENS)]
Steps = Annotated[int, Field(ge=0, le=MAX_STEPS)]
EpisodeCount = Annotated[int, Field(ge=1, le=MAX_EPISODES)]
Phrases = Sequence[Annotated[str, Field(min_length=1)]]

_STRICT = ConfigDict(strict=True, allow_inf_nan=False, arbitrary_types_allowed=True)


class Option(NamedTuple):
    hint: Any
    default: Any
    meaning: str


@cache
def declared_options(kind: type) -> dict[str, Option]:
    """The attributes that a class or its parents declare with `Field`, its own first.

    A subclass changes a default by assigning a plain value.
    """
    options: dict[str, Option] = {}
    for owner in kind.__mro__:
        for name, declared in vars(owner).items():
            if isinstance(declared, FieldInfo) and name not in options:
                hint = Annotated[inspect.get_annotations(owner, eval_str=True)[name], declared]  # type: ignore[valid-type]
                nearest = getattr(kind, name)
                default = declared.default if nearest is declared else nearest
                options[name] = Option(hint, default, declared.description or "")
    return options


@cache
def _adapter(hint: Any) -> TypeAdapter:
    return TypeAdapter(hint, config=_STRICT)


def _choices(hint: Any) -> list[str]:
    """The strings of a `Literal`, which may be optional or annotated."""
    if get_origin(hint) is Literal:
        return list(get_args(hint))
    return [choice for part in get_args(hint) for choice in _choices(part)]


def validated(name: str, value: Any, hint: Any) -> Any:
    """`value`, or an error that names it. Letter case and hyphens do not matter in a choice."""
    value = without_numpy(value)
    if isinstance(value, str) and (choices := _choices(hint)):
        return one_of(name, value, choices)
    try:
        _adapter(hint).validate_python(value)
    except ValidationError as error:
        fault = error.errors()[0]
        is_entry = any(isinstance(place, int) for place in fault["loc"])
        subject = f"Each entry of {name}" if is_entry else name
        rule = re.sub(r"^.* should |^.* instances are not.*", "", fault["msg"]) or "be a list"
        rule = rule.replace("an instance of Sequence", "a list")
        raise CourseError(f"{subject} must {rule}, but it is {value!r}.") from None
    return value


def validate_fields(instance: Any, declared_by: type) -> None:
    """For the `__post_init__` of a dataclass. A subclass's further fields are its own affair."""
    for declared in fields(declared_by):
        value = validated(declared.name, getattr(instance, declared.name), declared.type)
        object.__setattr__(instance, declared.name, value)
