"""What every policy can do, whether it is a table or a language model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch

from course.episodes import Episodes, PerToken


class Policy(torch.nn.Module, ABC):
    @abstractmethod
    def play(self, task: Any, problems: Sequence[Any], group_size: int, seed: int) -> Episodes:
        """Sample `group_size` episodes on each problem."""

    @abstractmethod
    def logprobs(self, episodes: Episodes) -> PerToken:
        """Each token's log-probability now, with a gradient. Zero on padding."""

    @abstractmethod
    def reference_logprobs(self, episodes: Episodes) -> PerToken:
        """Each token's log-probability before any training, without a gradient."""

    @abstractmethod
    def token_texts(self, task: Any, episodes: Episodes) -> list[list[str]]:
        """Each row's tokens, for people to read."""

    def pieces(self, task: Any, episodes: Episodes) -> list[list[str]]:
        """As `token_texts`, but they join up into the row's text."""
        return [[f"{action} " for action in row] for row in self.token_texts(task, episodes)]

    def entropies(self, episodes: Episodes) -> PerToken:
        """Of the distribution that each token of a fresh batch was drawn from."""
        assert episodes.entropies is not None
        return episodes.entropies

    @property
    def device(self) -> torch.device:
        return torch.device("cpu")

    def rows_in_a_pass(self, episodes: Episodes) -> int:
        """How many of these rows can be scored at once, with a gradient."""
        return len(episodes)

    def trainable(self) -> dict[str, torch.nn.Parameter]:
        return {name: value for name, value in self.named_parameters() if value.requires_grad}
