"""The settings of a training run that do not depend on its method."""

from dataclasses import dataclass

from course.errors import CourseError, require_number, require_whole, without_numpy
from course.plumbing.limits import MOST_EPISODES, MOST_REPEATS, MOST_STEPS


@dataclass(frozen=True)
class Settings:
    """The defaults are plain and slow. `make_config` gives each model its own, such as `STABLE`."""

    steps: int = 250  # Batches sampled.
    prompts: int = 4  # Problems in a batch.
    group_size: int = 8  # Episodes on each problem.
    learning_rate: float = 1e-3
    warmup_steps: int = 10
    max_grad_norm: float = 1.0
    updates_per_batch: int = 1  # With only one, the ratio is always 1 and nothing clips.
    micro_batches: int = 1  # Pieces over which each update's gradient is accumulated.
    seed: int = 0
    tether: float = 0.0  # The pull towards the starting policy. See `tethered`; 0 turns it off.
    weight_decay: float = 0.0  # Each update shrinks the adapter by this times the learning rate.
    warm_up_apart: bool = False  # A critic's warm-up comes before `steps`, and is not among them.

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            object.__setattr__(self, name, without_numpy(value))
        if self.group_size == 1:
            raise CourseError(
                "A group of one has nothing to be compared with. Use a group size of at least 2."
            )
        require_whole("group_size", self.group_size, 2, MOST_EPISODES)
        require_whole("prompts", self.prompts, 1, MOST_EPISODES)
        require_whole("prompts x group_size", self.batch_size, 2, MOST_EPISODES)
        require_whole("steps", self.steps, 1, MOST_STEPS)
        require_whole("updates_per_batch", self.updates_per_batch, 1, MOST_REPEATS)
        require_whole("micro_batches", self.micro_batches, 1, MOST_EPISODES)
        require_whole("warmup_steps", self.warmup_steps, 0, MOST_STEPS)
        require_whole("seed", self.seed, 0, 2**32 - 1)
        require_number("learning_rate", self.learning_rate, 0)
        require_number("tether", self.tether, 0)
        require_number("weight_decay", self.weight_decay, 0)
        require_number("max_grad_norm", self.max_grad_norm, 1e-12)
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
