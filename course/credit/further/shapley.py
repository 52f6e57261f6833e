"""Shapley values: what each player adds to a coalition, averaged over the orders of joining."""

import math
from collections.abc import Callable

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from course.errors import CourseError, require_whole
from course.plumbing.limits import MAX_UPDATES

Coalitions = Bool[Tensor, "coalitions players"]
Worth = Callable[[Coalitions], Float[Tensor, "... coalitions"]]
MAX_PLAYERS = 12


def all_coalitions(players: int) -> Coalitions:
    """Row k has player i if bit i of k is set."""
    require_whole("players", players, 1)
    if players > MAX_PLAYERS:
        raise CourseError(
            f"Exact Shapley values for {players} players need 2^{players} coalitions, and the "
            f"limit is {MAX_PLAYERS} players. Use sampled_shapley, or give the method `orders`."
        )
    return (torch.arange(2**players)[:, None] >> torch.arange(players) & 1).bool()


def shapley_of_table(worths: Float[Tensor, "... coalitions"]) -> Float[Tensor, "... players"]:
    """From the worth of every coalition, in the order of `all_coalitions`."""
    players = worths.shape[-1].bit_length() - 1
    members = all_coalitions(players)
    # The share of orders in which a player finds exactly these others already there.
    shares = torch.tensor([1 / (players * math.comb(players - 1, k)) for k in range(players)])
    others = (members.sum(dim=1, keepdim=True) - members.long()).clamp(max=players - 1)
    return worths @ (shares[others] * (2 * members - 1)).to(worths.dtype)


def exact_shapley(worth: Worth, players: int) -> Float[Tensor, "... players"]:
    return shapley_of_table(worth(all_coalitions(players)))


def sampled_shapley(
    worth: Worth, players: int, orders: int, seed: int = 0
) -> Float[Tensor, "... players"]:
    """Unbiased, from a few random orders. The values still add up exactly."""
    require_whole("orders", orders, 1, MAX_UPDATES)
    draws = torch.rand(orders, players, generator=torch.Generator().manual_seed(seed))
    places = draws.argsort(dim=1)  # When each player joins.
    growing = places[:, None] < torch.arange(players + 1)[:, None]
    gains = worth(growing.flatten(0, 1)).unflatten(-1, (orders, players + 1)).diff()
    return gains.gather(-1, places.expand_as(gains)).mean(dim=-2)
