"""The VinePPO paper's test: can estimated values pick the best of several next steps?"""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from course.episodes import (
    Episodes,
    PerToken,
    concatenate,
)
from course.policies import LanguagePolicy, Prefixes
from course.policies.sampler import sample_rollouts
from course.tasks import ArithmeticChains
from course.truth import near_exact_truth

CANDIDATES = 5
TOLERANCE = 0.05  # True values this close count as equally good.


@dataclass(frozen=True, eq=False)
class NextSteps:
    """States at which five sampled next steps differ in true value. Each candidate is a row."""

    episodes: Episodes
    after: Prefixes  # The state just after each candidate step.
    is_best: Tensor

    def accuracy(self, estimates: Float[Tensor, " rows"]) -> Float[Tensor, " states"]:
        """At each state, the chance of picking a best step. Ties are broken at random."""
        estimates = estimates.view(-1, CANDIDATES)
        picked = estimates == estimates.amax(dim=1, keepdim=True)
        return (picked & self.is_best).sum(dim=1) / picked.sum(dim=1)

    def at_candidates(self, values: PerToken) -> Float[Tensor, " rows"]:
        return values[self.after.rows, self.after.positions]


def next_steps(
    task: ArithmeticChains, policy: LanguagePolicy, episodes: Episodes, seed: int = 0
) -> NextSteps:
    """Branch five ways from before every step of working, and keep the states where it matters."""
    assert episodes.problems is not None
    working = episodes.step_lengths > 0
    working[:, task.length :] = False
    states = Prefixes.before_steps(episodes, working)
    each = states.select(torch.arange(len(states)).repeat_interleave(CANDIDATES))
    written = sample_rollouts(policy.model, episodes, each, policy.end_ids, seed)
    candidates = concatenate(
        [
            policy.replay(
                task, episodes.problems[row], [written[i] for i in (each.rows == row).nonzero()]
            )
            for row in states.rows.unique().tolist()
        ]
    )
    rows, following = (
        torch.arange(len(each)),
        working.nonzero()[:, 1].repeat_interleave(CANDIDATES) + 1,
    )
    positions = candidates.step_starts[rows, following].minimum(candidates.lengths - 1)
    true = near_exact_truth(task, policy, candidates).values[rows, positions].view(-1, CANDIDATES)
    is_best = true > true.amax(dim=1, keepdim=True) - TOLERANCE
    kept = (~is_best.all(dim=1)).repeat_interleave(CANDIDATES)
    after = Prefixes(torch.arange(int(kept.sum())), positions[kept])
    return NextSteps(candidates.select(kept), after, is_best[~is_best.all(dim=1)])
