"""The settings of a training run that do not depend on its method."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from course.errors import CourseError, require_whole
from course.plumbing.limits import MAX_EPISODES, MAX_STEPS
from course.plumbing.options import (
    EpisodeCount,
    NonNegative,
    Positive,
    Repeats,
    Steps,
    validate_fields,
)


@dataclass(frozen=True)
class Settings:
    """The defaults are plain and slow. `make_config` gives each model its own, such as `STABLE`."""

    steps: Annotated[int, Field(ge=1, le=MAX_STEPS)] = 250  # Batches sampled.
    prompts: EpisodeCount = 4  # Problems in a batch.
    group_size: EpisodeCount = 8  # Episodes on each problem.
    learning_rate: NonNegative = 1e-3
    warmup_steps: Steps = 10
    max_grad_norm: Positive = 1.0
    updates_per_batch: Repeats = 1  # With only one, the ratio is always 1 and nothing clips.
    micro_batches: EpisodeCount = 1  # Pieces over which each update's gradient is accumulated.
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    tether: NonNegative = 0.0  # A KL penalty on normalised advantages: see `with_kl_penalty`.
    weight_decay: NonNegative = 0.0  # AdamW's.
    warm_up_apart: bool = False  # A critic's warm-up comes before `steps`, and is not among them.

    def __post_init__(self) -> None:
        validate_fields(self, Settings)
        if self.group_size == 1:
            raise CourseError(
                "A group of one has nothing to be compared with. Use a group size of at least 2."
            )
        require_whole("prompts x group_size", self.batch_size, 2, MAX_EPISODES)
        if self.batch_size % self.micro_batches:
            raise CourseError(
                f"{self.prompts} prompts x {self.group_size} episodes = {self.batch_size} "
                f"episodes do not divide into {self.micro_batches} micro-batches. "
                f"Choose a divisor of {self.batch_size}."
            )

    @property
    def batch_size(self) -> int:
        return self.prompts * self.group_size

    def learning_rate_at(self, step: int) -> float:
        """A linear warm-up, then a constant. It ignores `steps`, so a run can be extended."""
        return self.learning_rate * min(1.0, (step + 1) / max(1, self.warmup_steps))
