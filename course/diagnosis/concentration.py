"""Would finer credit help? Measure, by rollouts, how much of GRPO's gradient noise it would remove.

A step adds noise to the gradient in proportion to its squared score times its squared advantage.
GRPO gives every step the whole outcome. The truth gives a step only its own change in value. The
two sums' ratio is large when the model makes many uncertain choices and few of them matter.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from course.diagnosis.rollouts import Roller
from course.experiments.intervals import Score, bootstrap
from course.functional.tensors import spread_mask
from course.policies.causal_lm import pieces_of
from course.policies.sampler import score_continuations
from course.policies.steps import StepRule, step_starts

ROLLOUTS_FROM_A_STATE = 8
MAX_STATES = 12  # In a completion. Steps between them are joined.
WORTH_IT = 2.0  # Of that ratio.
VINEPPO_ROLLOUTS = 4


class Measured(NamedTuple):
    """One completion."""

    rollout_rewards: NDArray  # (steps, rollouts)
    reward: float
    scores: NDArray  # (steps,): the squared size of each step's score, up to a constant.
    cost: float  # The tokens of one rollout from every step, over the completion's own.

    def noises(self) -> tuple[float, float]:
        """With the sequence-level advantage, and with the true one. Both are unbiased."""
        count = self.rollout_rewards.shape[1]
        values = np.append(self.rollout_rewards.mean(axis=1), self.reward)
        errors = np.append(self.rollout_rewards.var(axis=1, ddof=1) / count, 0)
        of_the_outcome = (self.reward - values[0]) ** 2 - errors[0]
        of_each_step = np.diff(values) ** 2 - errors[1:] - errors[:-1]
        return float(self.scores.sum() * of_the_outcome), float(self.scores @ of_each_step)


class Advice(NamedTuple):
    verdict: str  # "stay with GRPO", "try VinePPO" or "cannot tell"
    reason: str
    remaining_noise: Score | None = None  # With the true advantages, as a share of GRPO's.


def advise(measured: Sequence[Measured]) -> Advice:
    mixed = [m for m in measured if np.ptp([*m.rollout_rewards.flat, m.reward]) > 0]
    rollouts = sum(m.rollout_rewards.size for m in measured)
    spent = f"From {rollouts:,} rollouts of {len(measured)} completions"
    if len(mixed) < 8:
        return Advice(
            "cannot tell",
            f"{spent}, only {len(mixed)} had rewards that differ. Raise --budget, or change the "
            "problems' difficulty.",
        )
    noises = np.array([m.noises() for m in mixed])

    def share(rows: NDArray, axis: int = -1) -> NDArray:
        of_grpo, of_truth = noises[rows.astype(int)].sum(axis=-2).T
        return np.maximum(of_truth, 0) / np.maximum(of_grpo, 1e-9)

    left = bootstrap(range(len(mixed)), share)
    value, low, high = (f"{min(x, 9.99):.0%}" for x in left)
    found = f"{spent}: true advantages would leave {value} of GRPO's noise ({low} to {high})."
    if left.value < 1 / WORTH_IT and left.high < 0.8:
        cost = 1 + VINEPPO_ROLLOUTS * fmean(m.cost for m in measured)
        reason = (
            f"{found} With rollouts={VINEPPO_ROLLOUTS} it samples about {cost:.0f} times the "
            "tokens. That is a bargain if updates or problems are scarce, and not if sampling is."
        )
        return Advice(f"try VinePPO, at {cost:.0f} times the cost", reason, left)
    if left.value > 1 / WORTH_IT and left.low > 0.3:
        return Advice("stay with GRPO", f"{found} That is too little gain to pay for.", left)
    return Advice("cannot tell", f"{found} Raise --budget to narrow that.", left)


def measure(roller: Roller, max_tokens: int, steps: StepRule = "lines") -> Measured | None:
    """Sample one completion, and roll out from before its steps. None if any is not scored."""
    max_tokens = int(min(max_tokens, roller.room))
    [tokens] = roller.finish([[]], max_tokens)
    assert tokens
    starts = torch.tensor(step_starts(pieces_of(roller.tokenizer, tokens), steps))
    places = starts[spread_mask(torch.ones(1, len(starts)).bool(), MAX_STATES)[0]].tolist()
    begun = [tokens[:place] for place in places for _ in range(ROLLOUTS_FROM_A_STATE)]
    reward, *rewards = roller.rewards([tokens, *filter(None, roller.finish(begun, max_tokens))])
    if np.isnan([reward, *rewards]).any():
        return None
    logprobs = score_continuations(roller.model, [roller.prompt_ids], [tokens])[0]
    # The gradient of a token's log-probability with respect to its own logit is 1 - p.
    scores = np.add.reduceat((1 - logprobs.exp()).square().numpy(), places)
    cost = sum(len(tokens) - place for place in places) / len(tokens)
    return Measured(np.reshape(rewards, (len(places), -1)), reward, scores, cost)
