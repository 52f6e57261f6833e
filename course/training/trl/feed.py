"""What supplies `CreditGRPOTrainer` with batches: a user's script, or one of our learners."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch import Tensor

from course.training.transcripts import Transcript

Row = dict[str, Any]  # Of a data set.
Inputs = dict[str, Tensor]  # Of TRL's loss.


class Feed(ABC):
    trainer: Any

    def attach(self, trainer: Any) -> None:
        self.trainer = trainer

    @abstractmethod
    def batch(self, rows: list[Row]) -> Inputs:
        """As TRL's own, with an advantage for each token."""

    def transcripts(self) -> list[Transcript]:
        return []

    def sample(self) -> list[Transcript]:
        """The few groups of the latest batch that have most credit."""
        return []

    def loss(self, compute: Callable[[Inputs], Tensor], inputs: Inputs) -> Tensor:
        return compute(inputs)

    def save(self, checkpoint: Path) -> None:  # noqa: B027
        """Add to a checkpoint of TRL's."""

    def load(self, checkpoint: Path) -> None:  # noqa: B027
        """Restore what `save` added."""
