"""The true advantage, and its exact value on tabular tasks by dynamic programming."""

from dataclasses import dataclass
from typing import Literal

import torch
from jaxtyping import Float
from torch import Tensor

from course.episodes import Episodes, PerToken, TokenMask
from course.policies import TabularPolicy
from course.tasks import TabularTask


@dataclass(frozen=True, eq=False)
class Truth:
    kind: Literal["exact", "near-exact", "reference"]
    values: PerToken  # V: the expected reward still to come, just before each token.
    advantages: PerToken  # Q - V for each token. Both are zero on padding.
    standard_errors: PerToken | None = None  # Of the advantages, when they come from rollouts.
    off_script: TokenMask | None = None  # Where near-exact truth has lost track of the completion.


def value_tables(
    task: TabularTask, policy: TabularPolicy
) -> tuple[Float[Tensor, "time+1 states"], Float[Tensor, "time states actions"]]:
    """V and Q, with a gradient. Both depend on the time, because the horizon draws nearer."""
    probabilities = policy.probabilities(task)
    immediate = (task.transitions * task.rewards).sum(dim=2)
    values, action_values = [torch.zeros_like(task.start)], []
    for _ in range(task.horizon):
        action_values.append((immediate + task.transitions @ values[-1]) * ~task.terminal[:, None])
        values.append((probabilities * action_values[-1]).sum(dim=1))
    return torch.stack(values[::-1]), torch.stack(action_values[::-1])


def exact_return(task: TabularTask, policy: TabularPolicy) -> Tensor:
    """The objective J: the expected total reward, with a gradient."""
    return task.start @ value_tables(task, policy)[0][0]


@torch.no_grad()
def exact_truth(task: TabularTask, policy: TabularPolicy, episodes: Episodes) -> Truth:
    values, action_values = value_tables(task, policy)
    time = torch.arange(episodes.tokens.shape[1])
    before = values[time, episodes.states].float()
    after = action_values[time, episodes.states, episodes.tokens].float()
    return Truth("exact", before * episodes.mask, (after - before) * episodes.mask)
