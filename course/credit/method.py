"""The interface of a credit method. Most methods define only `credit`."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from torch import Tensor

from course.credit.context import Context
from course.credit.traits import ExtraWork, RunSize
from course.episodes import Episodes, PerToken
from course.errors import CourseError, one_of, with_options
from course.functional.losses import aggregation_weights
from course.functional.tensors import masked, require_finite, require_shape
from course.losses import LossSettings
from course.plumbing.options import declared_options, validated


class Method(ABC):
    """Keyword arguments set its options, and replace its loss settings, as in `GRPO(beta=0.04)`.

    Declare an option as a field: `gamma: float = Field(0.95, ge=0, le=1, description=...)`. The
    first line of a subclass's docstring is its rule, for the manual.
    """

    default_task = "arithmetic"
    needs = ""  # Of a task or a model, in words. It is `prepare` that refuses what lacks it.
    loss = LossSettings()
    loss_options: Mapping[str, Any] = {}  # Those of its settings that were asked for by name.

    def __init__(self, *values: Any, **options: Any) -> None:
        declared = declared_options(type(self))
        owner = f"the method {type(self).__name__}"
        if len(values) > len(declared):
            raise CourseError(f"Give each option of {owner} by its name.")
        given = dict(zip(declared, values, strict=False))
        for name, value in options.items():
            given[one_of(f"option of {owner}", name, self.option_names())] = value
        for name, option in declared.items():
            setattr(self, name, validated(name, given.pop(name, option.default), option.hint))
        self.loss = with_options(owner, LossSettings, asdict(self.loss) | given)
        self.loss_options = given
        self.__post_init__()

    def __post_init__(self) -> None:  # noqa: B027
        """Set up any state, once the options are in place."""

    @classmethod
    def summary(cls) -> str:
        return inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]

    @classmethod
    def option_names(cls) -> list[str]:
        own = inspect.signature(cls).parameters.values()  # A subclass may have a constructor.
        named = [p.name for p in own if p.default is not p.empty]
        return [*named, *declared_options(cls), *asdict(cls.loss)]

    @abstractmethod
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        """An advantage for every token."""

    def prepare(self, context: Context) -> None:  # noqa: B027
        """Refuse a task that cannot work, and build what training needs. Runs on resuming too."""

    def collect(self, context: Context) -> Episodes:
        """The episodes to learn from in this step."""
        return context.sample()

    def loss_weights(self, episodes: Episodes, context: Context) -> PerToken:
        """How much each token counts in the loss."""
        return aggregation_weights(
            episodes.mask, self.loss.average, episodes.max_tokens, episodes.episode_ids
        )

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        """Learn anything of the method's own after the policy's update, and return its metrics."""
        return {}

    def extra_work(self, size: RunSize) -> ExtraWork:
        """Its own models, passes and rollouts, for the estimates of memory and time."""
        return ExtraWork()

    def state_dict(self) -> dict[str, Tensor]:
        """What a checkpoint must hold for the method to resume."""
        return {}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:  # noqa: B027
        """Restore what `state_dict` returned."""


def construct(kind: type[Method], options: Mapping[str, Any]) -> Method:
    """Name a wrong option, even if a user's constructor does not hand the rest to `Method`."""
    return with_options(f"the method {kind.__name__}", kind, options)


def checked_per_token(name: str, values: Any, episodes: Episodes) -> PerToken:
    """What a method returned for each token, checked, and with zeros on the padding."""
    require_shape(name, values, episodes.mask.shape, "one entry for each token")
    values = masked(values.detach().float(), episodes.mask)
    require_finite(name, values, "Look for a division by zero, as in a group of equal rewards.")
    return values
