"""A script's rewards: which are successes, and the faults for which TRL has no message."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import wraps
from inspect import iscoroutinefunction
from typing import Any

from torch import Tensor, nn

from course.errors import CourseError


def earns_everything(rewards: Mapping[str, float]) -> bool:
    """The default for success. A reward for the format alone, or part marks, is not enough."""
    scored = [reward for reward in rewards.values() if not math.isnan(reward)]
    return bool(scored) and min(scored) > 0 and max(scored) >= 1


def returning_a_list(function: Any, name: str) -> Any:
    """The same function, which now says so if it returns nothing, or one number for a batch."""

    def checked(rewards: Any) -> Any:
        if not isinstance(rewards, Iterable) or isinstance(rewards, str):
            raise CourseError(
                f"The reward function '{name}' returned {rewards!r}. Return a list, with a number "
                "for each completion, or None in the place of one that it does not score."
            )
        return rewards

    @wraps(function, updated=())
    def at_once(**columns: Any) -> Any:
        return checked(function(**columns))

    @wraps(function, updated=())
    async def later(**columns: Any) -> Any:
        return checked(await function(**columns))

    if isinstance(function, nn.Module):
        return function
    return later if any(map(iscoroutinefunction, (function, function.__call__))) else at_once


def require_finite_rewards(rewards: Tensor, names: Sequence[str]) -> None:
    """NaN is TRL's mark for a reply that a function does not score, and so passes."""
    for name, column in zip(names, rewards.T, strict=True):
        if column.isinf().any():
            raise CourseError(
                f"The reward function '{name}' returned infinity, with which nothing can be "
                "compared. Return a finite number, or None."
            )
