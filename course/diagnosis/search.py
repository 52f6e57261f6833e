"""Which step lost the most value, given few rollouts? And where should the next ones go?

Each value is one of a few levels. Most steps change it little, some move it anywhere, and some
settle the outcome. That is a hidden Markov model, from whose posterior we draw curves of values.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# On the scale of angles, rollouts are equally noisy everywhere. Levels lie closer near 0 and 1.
ANGLES = np.linspace(0.08, np.pi / 2 - 0.08, 25)
LEVELS = np.sin(ANGLES) ** 2
USUAL_CHANGE = 0.1  # The standard deviation of an ordinary step's, as an angle.
CURVES = 4000
LARGE_FALL = 0.2
LEAST_FALL = 0.05  # This is worth blaming too, if it is half of the value that there was.
CONFIDENCE = 0.6  # That one step is the worst, and worth blaming.


def posterior_curves(rewards: Sequence[Sequence[float]], final: float, seed: int = 0) -> NDArray:
    """(curves, steps + 1), from each state's rollouts and the final reward, all between 0 and 1."""
    rng = np.random.default_rng(seed)
    near = np.exp(-0.5 * ((ANGLES[:, None] - ANGLES) / USUAL_CHANGE) ** 2)
    near /= near.sum(axis=1, keepdims=True)
    anywhere = np.gradient(LEVELS) / np.gradient(LEVELS).sum()
    settled = np.arange(len(LEVELS)) == np.abs(LEVELS - final).argmin()
    jump = min(0.5, 1.5 / len(rewards))
    moves = (1 - jump) * near + jump * (anywhere + settled) / 2

    # Forward: the belief in each value, given the rollouts up to it.
    beliefs = []
    belief = anywhere
    for step, own in enumerate(rewards):
        if step == len(rewards) - 1:
            own = [*own, final]  # The completion is itself a rollout from there.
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
    falls = -np.diff(curves, axis=1)
    worst = falls.argmax(axis=1)
    before = curves[np.arange(len(curves)), worst]
    is_worth_blaming = falls.max(axis=1) >= np.clip(before / 2, LEAST_FALL, LARGE_FALL)
    return np.bincount(worst[is_worth_blaming], minlength=falls.shape[1]) / len(curves)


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
