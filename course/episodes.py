"""The one record that flows from a policy, through a credit method, to the loss."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor

from course.errors import CourseError
from course.functional.groups import group_index, group_sum
from course.functional.tensors import (
    broadcast,
    per_position,
    require_finite,
    require_shape,
    step_lengths,
    step_sums,
    to_tokens,
)

# Shapes, named once. A row is one turn of one episode, and time counts the policy's tokens.
PerToken = Float[Tensor, "rows time"]
TokenMask = Bool[Tensor, "rows time"]
TokenIds = Int[Tensor, "rows time"]
PerRow = Float[Tensor, " rows"]
RowIds = Int[Tensor, " rows"]
PerStep = Float[Tensor, "rows steps"]
PerEpisode = Float[Tensor, " episodes"]

_PER_TOKEN = ("tokens", "mask", "logprobs", "entropies", "step_ids", "states", "token_rewards")
_PER_PROMPT_TOKEN = ("prompt_ids", "prompt_mask")


@dataclass(frozen=True, eq=False)
class Episodes:
    """A batch of episodes, on the CPU, with one row for each turn in order of play.

    In a tabular task an episode is one row and each action is one token. In text, whatever the
    task wrote is in the prompt, so `tokens` holds only what the policy chose.
    """

    tokens: TokenIds  # Padded on the right.
    mask: TokenMask  # True on the policy's own tokens, its end token included.
    logprobs: PerToken  # Under the policy that sampled the tokens.
    step_ids: TokenIds  # The step of its row to which each token belongs: in text, its line.
    rewards: PerRow  # Earned during this turn.
    success: Bool[Tensor, " rows"]  # Whether the row's episode solved its problem.
    truncated: Bool[Tensor, " rows"]  # Whether a limit on length cut this row short.
    episode_ids: RowIds
    group_ids: RowIds  # Episodes on the same problem form a group.
    turns: RowIds  # 0 on an episode's first row.
    max_tokens: int  # The limit on a row's length.
    problems: tuple[Any, ...] | None = None
    observations: tuple[str, ...] | None = None  # The task's prompt for this turn.
    completions: tuple[str, ...] | None = None  # For reading and grading. Never tokenised again.
    prompt_ids: Int[Tensor, "rows prompt"] | None = None  # Padded on the left.
    prompt_mask: Bool[Tensor, "rows prompt"] | None = None
    states: TokenIds | None = None  # Tabular tasks: the state before each action.
    token_rewards: PerToken | None = None  # Tabular tasks: the reward after each action.
    reward_parts: Mapping[str, PerRow] = field(default_factory=dict)  # NaN where a row has none.
    entropies: PerToken | None = None  # Text: of the distribution that each token was drawn from.
    snapshots: tuple[Any, ...] | None = None  # A dialogue's state before this turn, seen or not.

    def __post_init__(self) -> None:
        if not isinstance(self.tokens, Tensor) or self.tokens.ndim != 2:
            raise CourseError("tokens must be a tensor with two axes, (rows, time).")
        rows = len(self.tokens)
        for name in _PER_TOKEN:
            if (value := getattr(self, name)) is not None:
                require_shape(name, value, self.tokens.shape, "one entry for each token")
        for name in ("rewards", "success", "truncated", "episode_ids", "group_ids", "turns"):
            require_shape(name, getattr(self, name), (rows,), "one entry for each row")
        if self.mask.dtype != torch.bool:
            raise CourseError(f"mask must hold booleans, not {self.mask.dtype}. Use mask.bool().")
        require_finite("The reward", self.rewards, "Make the task grade every reply with a number.")

    def __len__(self) -> int:
        return len(self.tokens)

    def __repr__(self) -> str:
        return f"Episodes({self.count} episodes, {len(self)} rows, {int(self.mask.sum())} tokens)"

    @property
    def count(self) -> int:
        """The number of episodes, which may be fewer than the number of rows."""
        return len(self.episode_ids.unique())

    @property
    def lengths(self) -> RowIds:
        return self.mask.sum(dim=1)

    @property
    def returns(self) -> PerRow:
        """The total reward of each row's episode."""
        return group_sum(self.rewards, self.episode_ids)

    @property
    def rewards_by_token(self) -> PerToken:
        """The reward that follows each token. In text, a row's reward follows its last token."""
        rewards = self.rewards if self.token_rewards is None else self.token_rewards
        return per_position(rewards, self.mask)

    def per_episode(self, values: Tensor) -> Tensor:
        """Keep one entry for each episode, its first row's, in order of episode id."""
        index = group_index(self.episode_ids)
        rows = torch.arange(len(self))
        return values[
            rows.new_full((self.count,), len(self)).scatter_reduce(0, index, rows, "amin")
        ]

    def broadcast(self, per_episode: Float[Tensor, " episodes"]) -> PerToken:
        """Copy one number for each episode to all of that episode's tokens."""
        require_shape("The value to broadcast", per_episode, (self.count,), "one for each episode")
        return broadcast(per_episode[group_index(self.episode_ids)], self.mask)

    def step_totals(self, per_token: PerToken) -> PerStep:
        """Sum a per-token quantity over each step."""
        require_shape("per_token", per_token, self.mask.shape, "one entry for each token")
        return step_sums(per_token, self.step_ids, self.mask)

    @property
    def step_lengths(self) -> Int[Tensor, "rows steps"]:
        """The number of tokens in each step. Zero after a row's last step."""
        return step_lengths(self.step_ids, self.mask)

    @property
    def step_starts(self) -> Int[Tensor, "rows steps"]:
        """The number of tokens before each step."""
        lengths = self.step_lengths
        return lengths.cumsum(dim=1) - lengths

    def spread(self, per_step: PerStep) -> PerToken:
        """Copy one number for each step to all of that step's tokens."""
        require_shape("per_step", per_step, self.step_lengths.shape, "one entry for each step")
        return to_tokens(per_step, self.step_ids, self.mask)

    def select(self, rows: Tensor | Sequence[int] | slice) -> "Episodes":
        """The given rows, by their indices, a slice or a boolean mask."""
        index = torch.arange(len(self))[rows if isinstance(rows, Tensor | slice) else list(rows)]

        def pick(value: Any) -> Any:
            if isinstance(value, Tensor):
                return value[index]
            if isinstance(value, tuple):
                return tuple(value[i] for i in index.tolist())
            if isinstance(value, Mapping):
                return {name: part[index] for name, part in value.items()}
            return value

        return Episodes(**{f.name: pick(getattr(self, f.name)) for f in fields(self)})

    def as_tensors(self) -> dict[str, Tensor]:
        """Copies for a checkpoint. Problems, texts, snapshots and reward parts are left out."""
        tensors = {k: v.clone() for k, v in vars(self).items() if isinstance(v, Tensor)}
        return tensors | {"max_tokens": torch.tensor(self.max_tokens)}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> "Episodes":
        values: dict[str, Any] = {**tensors, "max_tokens": int(tensors["max_tokens"])}
        return cls(**values)


def concatenate(batches: Sequence[Episodes], *, renumbered: bool = True) -> Episodes:
    """Stack batches. Their episodes and groups stay distinct unless `renumbered` is false."""
    if renumbered:
        shifted = []
        first = 0
        for batch in batches:
            shifted.append(
                replace(
                    batch,
                    episode_ids=group_index(batch.episode_ids) + first,
                    group_ids=group_index(batch.group_ids) + first,
                )
            )
            first += len(batch)
        batches = shifted
    names = [f.name for f in fields(Episodes) if f.name != "reward_parts"]
    joined = {name: _join(name, [getattr(b, name) for b in batches]) for name in names}
    return Episodes(**joined, reward_parts=_join_parts(batches))


def _join_parts(batches: Sequence[Episodes]) -> dict[str, PerRow]:
    names = dict.fromkeys(name for batch in batches for name in batch.reward_parts)
    return {
        name: torch.cat(
            [b.reward_parts.get(name, torch.full((len(b),), torch.nan)) for b in batches]
        )
        for name in names
    }


def _join(name: str, values: list[Any]) -> Any:
    if values[0] is None:
        return None
    if name == "max_tokens":
        return max(values)
    if isinstance(values[0], tuple):
        return tuple(item for value in values for item in value)
    if values[0].ndim == 2:
        width = max(value.shape[1] for value in values)
        gaps = [width - value.shape[1] for value in values]
        pads = [(gap, 0) if name in _PER_PROMPT_TOKEN else (0, gap) for gap in gaps]
        values = [F.pad(value, pad) for value, pad in zip(values, pads, strict=True)]
    return torch.cat(values)
