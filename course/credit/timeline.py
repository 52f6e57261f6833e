"""Lay each episode's steps end to end, however they are spread over rows."""

from collections.abc import Callable, Hashable
from dataclasses import replace

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from course.episodes import Episodes, PerStep, PerToken
from course.functional.groups import group_index
from course.tasks import SingleTurnTask, Task
from course.tasks.text import TextTask

PerEpisodeStep = Float[Tensor, "episodes steps"]
StepMask = Bool[Tensor, "episodes steps"]


def as_turns(episodes: Episodes) -> Episodes:
    """The same episodes with each turn as one step: a whole completion in text, an action in a
    table.
    """
    if episodes.states is not None:
        return episodes
    return replace(episodes, step_ids=torch.zeros_like(episodes.step_ids))


class Timeline:
    """Moves values between a batch's rows and a grid with one line for each episode."""

    def __init__(self, episodes: Episodes) -> None:
        self.episodes = episodes
        self._real = episodes.step_lengths > 0
        self._order = episodes.episode_ids.argsort(stable=True)
        counts = torch.zeros(episodes.count, dtype=torch.long)
        counts.index_add_(0, group_index(episodes.episode_ids), self._real.sum(dim=1))
        self.mask: StepMask = torch.arange(int(counts.max())) < counts[:, None]

    def gather(self, per_step: Tensor) -> Tensor:
        """From (rows, steps), or from one value for each row, to the grid. Padding is zero."""
        per_step = per_step.reshape(len(self._real), -1).expand_as(self._real)
        real = per_step[self._order][self._real[self._order]]
        return real.new_zeros(self.mask.shape).masked_scatter(self.mask, real)

    def scatter(self, along: PerEpisodeStep) -> PerStep:
        ordered = along.new_zeros(self._real.shape)
        ordered = ordered.masked_scatter(self._real[self._order], along[self.mask])
        return ordered[self._order.argsort()]

    def spread(self, along: PerEpisodeStep) -> PerToken:
        """Copy each step's number to all of its tokens."""
        return self.episodes.spread(self.scatter(along))

    def totals(self, per_token: PerToken) -> PerEpisodeStep:
        return self.gather(self.episodes.step_totals(per_token))

    def means(self, per_token: PerToken) -> PerEpisodeStep:
        return self.totals(per_token) / self.lengths.clamp(min=1)

    def at_starts(self, per_token: PerToken) -> PerEpisodeStep:
        """The entry at each step's first token."""
        return self.gather(per_token.gather(1, self.episodes.step_starts * self._real))

    def on_last_tokens(self, along: PerEpisodeStep) -> PerToken:
        """Each step's number at its last token, and zero elsewhere."""
        ends = self.episodes.step_lengths.cumsum(dim=1) - 1
        return along.new_zeros(self.episodes.mask.shape).scatter_add(1, ends, self.scatter(along))

    @property
    def lengths(self) -> PerEpisodeStep:
        return self.gather(self.episodes.step_lengths).float()

    @property
    def returns(self) -> Float[Tensor, " episodes"]:
        return self.episodes.per_episode(self.episodes.returns)

    @property
    def group_ids(self) -> Tensor:
        return self.episodes.per_episode(self.episodes.group_ids)

    @property
    def rewards(self) -> PerEpisodeStep:
        return self.totals(self.episodes.rewards_by_token)


def steps_of(episodes: Episodes, task: Task) -> Timeline:
    """A step is a turn, or in a task of one turn a line."""
    return Timeline(episodes if isinstance(task, SingleTurnTask) else as_turns(episodes))


def tokens_of(episodes: Episodes) -> Timeline:
    """Every token is a step."""
    times = torch.arange(episodes.mask.shape[1]).expand_as(episodes.mask)
    return Timeline(replace(episodes, step_ids=times))


def observations_of(timeline: Timeline, task: Task) -> list[list[Hashable]]:
    """For each episode, what each step began by seeing, without history or the step's number."""
    episodes = timeline.episodes
    counts = timeline.mask.sum(dim=1).tolist()
    if episodes.states is not None:
        grid = timeline.gather(episodes.states[:, : timeline.mask.shape[1]]).tolist()
    else:
        assert isinstance(task, TextTask) and episodes.observations is not None
        latest = [task.latest_observation(prompt) for prompt in episodes.observations]
        rows = timeline.gather(torch.arange(len(episodes))).tolist()
        grid = [[latest[row] for row in own] for own in rows]
    return [seen[:count] for seen, count in zip(grid, counts, strict=True)]


def over_steps(
    rule: Callable[[Tensor, Tensor], Tensor], values: Tensor, mask: Tensor, group_ids: Tensor
) -> Tensor:
    """Apply a rule for groups of episodes to all of a group's steps, pooled."""
    found = rule(values[mask], group_ids[:, None].expand_as(mask)[mask])
    return torch.zeros(mask.shape).masked_scatter(mask, found.float())
