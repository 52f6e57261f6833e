"""The interface of a credit method. Most methods define only `credit`."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, ClassVar

from torch import Tensor

from course.credit.context import Context
from course.credit.extra_work import ExtraWork, RunSize
from course.episodes import Episodes, PerToken
from course.errors import one_of, with_options
from course.losses import LossSettings, average_weights


class Method(ABC):
    """Keyword arguments replace the method's own loss settings, as in `GRPO(beta=0.04)`.

    A subclass's docstring is its entry in the manual: one line for its rule, and then each of its
    options' names, two or more spaces, and what the option means.
    """

    default_task = "arithmetic"
    needs = ""  # Of a task or a model, in words. It is `prepare` that refuses what lacks it.
    departs = ""  # How it differs from its source, for the manual. A subclass starts afresh.
    loss = LossSettings()
    loss_options: Mapping[str, Any] = {}  # Those of its settings that were asked for by name.
    rewrites_prompts = False  # It shows the model texts of its own, which a TRL script cannot.
    # A subclass may do more, and so does not inherit these two.
    never_reads_the_model = False  # Nor a token's probability. That saves a TRL script a pass.
    broadcasts = False  # All the tokens of an episode get one number.
    only_reports = False  # Its `update` learns nothing, so the arena need not let it practise.
    idle_steps = 0  # At the start, in which it gives no credit. The arena bills them as one-off.
    needs_float32 = False  # If true, a pretrained model is in bfloat16 only when that is asked for.
    tiny_settings: ClassVar[Mapping[str, Any]] = {}  # Its own defaults for the tiny Qwen3.
    # Its defaults where a pretrained model's replies are long: for `Settings`, and for itself.
    pretrained_settings: ClassVar[Mapping[str, Any]] = {}
    pretrained_options: ClassVar[Mapping[str, Any]] = {}
    # These go over those in the text world. Every turn reads a prompt, so less fits into an hour.
    world_settings: ClassVar[Mapping[str, Any]] = {"steps": 30}
    world_options: ClassVar[Mapping[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        for claim in ("never_reads_the_model", "broadcasts"):
            setattr(cls, claim, vars(cls).get(claim, False))
        cls.departs = vars(cls).get("departs", "")

    def __init__(self, **loss_options: Any) -> None:
        owner = f"the method {type(self).__name__}"
        known = self.option_names() if loss_options else []
        loss_options = {one_of(f"option of {owner}", k, known): v for k, v in loss_options.items()}
        self.loss = with_options(owner, LossSettings, asdict(self.loss) | loss_options)
        self.loss_options = loss_options

    @classmethod
    def summary(cls) -> str:
        return inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]

    @classmethod
    def option_names(cls) -> list[str]:
        makers = [kind for kind in cls.__mro__ if issubclass(kind, Method)] + [LossSettings]
        found = [p for make in makers for p in inspect.signature(make).parameters.values()]
        return list(dict.fromkeys(p.name for p in found if p.kind is not p.VAR_KEYWORD))

    @abstractmethod
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        """An advantage for every token."""

    def prepare(self, context: Context) -> None:  # noqa: B027
        """Refuse a task that cannot work, and build what training needs. Runs on resuming too."""

    def leave_to_trl(self, config: Any) -> None:  # noqa: B027
        """In a TRL script, give up whatever would change the user's rewards or `GRPOConfig`."""

    def collect(self, context: Context) -> Episodes:
        """The episodes to learn from in this step."""
        return context.sample()

    @property
    def chooses_episodes(self) -> bool:
        """Whether `collect` does more than sample a batch."""
        return type(self).collect is not Method.collect

    def loss_weights(self, episodes: Episodes, context: Context) -> PerToken:
        """How much each token counts in the loss."""
        return average_weights(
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
