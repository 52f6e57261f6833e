"""Which step lost the most value, given few rollouts? And where should the next ones go?

Each value is one of a few levels. Most steps change it little, and some move it anywhere. That is
a hidden Markov model, from whose posterior we draw whole curves of values.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

LEVELS = np.linspace(0.01, 0.99, 25)
USUAL_CHANGE = 0.08  # The standard deviation of an ordinary step's.
CURVES = 4000
LEAST_FALL = 0.2  # A smaller one is not worth blaming.
CONFIDENCE = 0.65  # That one step is the worst, and fell by at least that.


def posterior_curves(rewards: Sequence[Sequence[float]], final: float, seed: int = 0) -> NDArray:
    """(curves, steps + 1), from each state's rollouts and the final reward, all between 0 and 1."""
    rng = np.random.default_rng(seed)
    near = np.exp(-0.5 * ((LEVELS[:, None] - LEVELS) / USUAL_CHANGE) ** 2)
    jump = min(0.5, 1.5 / len(rewards))
    moves = (1 - jump) * near / near.sum(axis=1, keepdims=True) + jump / len(LEVELS)

    # Forward: the belief in each value, given the rollouts up to it.
    beliefs = []
    belief = np.ones(len(LEVELS))
    for step, own in enumerate(rewards):
        own = [*own, final] if step == len(rewards) - 1 and not own else own
        evidence = sum(own) * np.log(LEVELS) + (len(own) - sum(own)) * np.log1p(-LEVELS)
        belief = belief * np.exp(evidence - evidence.max())
        beliefs.append(belief / belief.sum())
        belief = beliefs[-1] @ moves

    # Backward: draw each value, given the one after it.
    curves = np.full((CURVES, len(rewards) + 1), final)
    weights = np.tile(beliefs[-1], (CURVES, 1))
    for step in reversed(range(len(rewards))):
        cumulative = weights.cumsum(axis=1)
        levels = (cumulative < rng.random((CURVES, 1)) * cumulative[:, -1:]).sum(axis=1)
        curves[:, step] = LEVELS[levels]
        weights = beliefs[step - 1] * moves.T[levels]
    return curves


def blame(curves: NDArray) -> NDArray:
    """For each step, the probability that it has the largest fall, and one worth blaming."""
    changes = np.diff(curves, axis=1)
    worst = changes.argmin(axis=1)[changes.min(axis=1) <= -LEAST_FALL]
    return np.bincount(worst, minlength=changes.shape[1]) / len(curves)


def allocate(curves: NDArray, lengths: NDArray, tokens: float) -> NDArray:
    """Rollouts for each state: most where a value is unsure, cheap, and beside a suspect step."""
    suspicion = blame(curves) + 0.02
    beside = suspicion + np.concatenate([[0], suspicion[:-1]])
    shares = np.sqrt(beside) * curves[:, :-1].std(axis=0) / np.sqrt(lengths)
    wanted = shares * tokens / (shares @ lengths)
    return np.diff(np.floor(wanted.cumsum() + 0.5), prepend=0).astype(int)


def belongs_before(rewards: Sequence[float], before: float, after: float) -> float:
    """The log-odds that these rollouts come from the value `before` a fall, and not that after."""
    successes = sum(rewards)
    failures = len(rewards) - successes
    return successes * math.log(before / after) + failures * math.log((1 - before) / (1 - after))
