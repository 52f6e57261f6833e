"""States inside a batch of episodes, each named by a row and the number of tokens before it."""

from collections.abc import Hashable
from dataclasses import dataclass

import torch
from jaxtyping import Int
from torch import Tensor

from course.episodes import Episodes
from course.errors import CourseError
from course.functional.tensors import require_shape
from course.policies.batches import unpadded


@dataclass(frozen=True, eq=False)
class Prefixes:
    rows: Int[Tensor, " prefixes"]
    positions: Int[Tensor, " prefixes"]  # 0 is the prompt alone.

    def __post_init__(self) -> None:
        require_shape("positions", self.positions, self.rows.shape, "one for each row number")

    def __len__(self) -> int:
        return len(self.rows)

    def select(self, index: Tensor) -> "Prefixes":
        return Prefixes(self.rows[index], self.positions[index])

    @classmethod
    def before_steps(cls, episodes: Episodes, chosen: Tensor | None = None) -> "Prefixes":
        """The state before each step, row by row, or before those that `chosen` marks."""
        chosen = episodes.step_lengths > 0 if chosen is None else chosen
        return cls(chosen.nonzero()[:, 0], episodes.step_starts[chosen])

    def require_inside(self, episodes: Episodes) -> None:
        if ((self.positions < 0) | (self.positions >= episodes.lengths[self.rows])).any():
            raise CourseError(
                "A prefix must stop before the last token of its row. "
                "Use positions from 0 to the row's length minus 1."
            )

    def merged(self, episodes: Episodes) -> tuple["Prefixes", Int[Tensor, " prefixes"]]:
        """The distinct states of each group, and the place of each prefix among them."""
        self.require_inside(episodes)
        groups, tokens = episodes.group_ids.tolist(), episodes.tokens.tolist()
        states = None if episodes.states is None else episodes.states.tolist()
        snapshots = episodes.snapshots or (None,) * len(episodes)
        first_seen: dict[tuple[Hashable, ...], int] = {}
        firsts = []
        for i, (row, t) in enumerate(zip(self.rows.tolist(), self.positions.tolist(), strict=True)):
            state = tokens[row][:t] if states is None else (t, states[row][t])
            firsts.append(first_seen.setdefault((groups[row], snapshots[row], *state), i))
        kept, places = torch.tensor(firsts, dtype=torch.long).unique(return_inverse=True)
        return self.select(kept), places

    def texts(self, episodes: Episodes) -> list[list[int]]:
        """The tokens of each prefix, with its prompt before them."""
        assert episodes.prompt_ids is not None and episodes.prompt_mask is not None
        prompts = unpadded(episodes.prompt_ids, episodes.prompt_mask)
        written = episodes.tokens.tolist()
        pairs = zip(self.rows.tolist(), self.positions.tolist(), strict=True)
        return [prompts[row] + written[row][:position] for row, position in pairs]
