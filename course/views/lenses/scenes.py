"""What the lens shows at one moment: some episodes, with each method's credit and the truth."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch
from torch import Tensor

from course.experiments.intervals import wilson

CANNOT_TELL = "Cannot tell which step mattered: every rollout ended the same way."


class Rollout(NamedTuple):
    text: str
    solved: bool
    times: int


@dataclass(frozen=True)
class ShownEpisode:
    """Each list has an entry for each of the policy's tokens, or is empty if it is unknown."""

    label: str
    prompt: str
    reward: float | None
    solved: bool
    pieces: list[str]
    credits: dict[str, list[float]]
    truth: list[float] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    known: int = 0  # The truth is known for so many tokens.
    probabilities: list[float] = field(default_factory=list)
    # The keys of these are places: numbers of tokens.
    seen: dict[int, str] = field(default_factory=dict)  # What the environment wrote there.
    rollouts: dict[int, list[Rollout]] = field(default_factory=dict)
    tallies: dict[int, tuple[int, int]] = field(default_factory=dict)  # Successes, and rollouts.
    bounds: dict[int, tuple[float, float]] = field(default_factory=dict)  # If not the tallies'.
    note: str = ""
    focus: int | None = None  # The token to scroll to. By default, where the truth is largest.

    def agreement(self, method: str) -> float:
        """The overlap of the two, once each is scaled to a total size of 1."""
        both = torch.tensor([self.credits[method][: self.known], self.truth[: self.known]]).float()
        own, true = both / both.abs().sum(dim=1, keepdim=True).clamp(min=1e-9)
        return float(torch.minimum(own.abs(), true.abs())[own * true > 0].sum())

    @property
    def intervals(self) -> dict[int, tuple[float, float]]:
        """Of the value at each place, at 95%."""
        return self.bounds or {
            at: wilson(*tally)[1:] for at, tally in self.tallies.items() if tally[1]
        }


@dataclass(frozen=True)
class Scene:
    episodes: list[ShownEpisode]
    truth_name: str = ""  # Empty if there is none.
    is_table: bool = False
    about_truth: str = ""  # What the truth is, in a sentence.
    caption: str = ""  # What is particular to this scene.
    has_curve: bool = False  # Draw the value under the text.

    @property
    def scales(self) -> dict[str, float]:
        """The largest size of each method's credit, and of the truth."""
        found: dict[str, float] = {}
        for shown in self.episodes:
            for name, credit in (shown.credits | {self.truth_name: shown.truth}).items():
                # With no floor, credit that is all but zero would be drawn in full colour.
                found[name] = max(found.get(name, 0.05), 0.05, *map(abs, credit))
        return found


def rounded(values: Tensor | Sequence[float]) -> list[float]:
    return [float(f"{value:.3g}") for value in torch.as_tensor(values).tolist()]


def with_step_values(
    shown: ShownEpisode, places: Sequence[int], values: Sequence[float], final: float
) -> ShownEpisode:
    """From the value before each step. Every token of a step shows the step's whole change."""
    sizes = torch.tensor([*places, len(shown.pieces)]).diff()
    along = torch.tensor([*values, final]).float()
    return replace(
        shown,
        truth=rounded(along.diff().repeat_interleave(sizes)),
        values=rounded(along[:-1].repeat_interleave(sizes)),
        known=len(shown.pieces),
        note=shown.note or CANNOT_TELL * bool((along == final).all()),
    )


def about_the_reference(rollouts: int | str) -> str:
    return (
        "The reference is each step's change in value. A value is the mean reward of "
        f"{rollouts} rollouts from that point."
    )
