"""Search for a learning rate by doubling and halving, until the best has a worse on each side.

A rate's score is its runs' shortfall: how far their mean success lies below the target.
"""

import math
from collections.abc import Mapping

MOST_DOUBLINGS = 8  # Away from the first rate. A method that does harm would halve it for ever.
AS_GOOD = 1.03  # A shortfall within this multiple of the least.


def untried_rates(
    shortfalls: Mapping[float, float], first: float, doublings: int = MOST_DOUBLINGS
) -> list[float]:
    """Empty once the search is over."""
    best = _nearest_within(1, shortfalls, first) if shortfalls else first
    wanted = {best / 2, best, best * 2}
    # Rates that are all too low look alike, so a tie at the top is no reason to stop.
    if shortfalls and shortfalls[max(shortfalls)] <= AS_GOOD * shortfalls[best]:
        wanted.add(2 * max(shortfalls))
    return sorted(r for r in wanted - set(shortfalls) if _doublings(r, first) <= doublings)


def chosen_rate(shortfalls: Mapping[float, float], first: float) -> float:
    """Where the scores level off, the far end of the search is no better than its start."""
    return _nearest_within(AS_GOOD, shortfalls, first)


def _nearest_within(multiple: float, shortfalls: Mapping[float, float], first: float) -> float:
    good = [r for r in sorted(shortfalls) if shortfalls[r] <= multiple * min(shortfalls.values())]
    return min(good, key=lambda rate: _doublings(rate, first))


def _doublings(rate: float, first: float) -> int:
    return abs(round(math.log2(rate / first)))
