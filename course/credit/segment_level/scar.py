"""SCAR (2025, arXiv 2505.20417), from summaries. Its players here are steps."""

from typing import Any

import torch
from torch import Tensor

from course.credit.context import Context
from course.credit.redistribution import Redistributed
from course.credit.shapley import Coalitions, exact_shapley, sampled_shapley
from course.credit.timeline import Timeline
from course.episodes import Episodes, PerToken
from course.errors import require_whole
from course.plumbing.limits import MOST_REPEATS

ROWS_AT_ONCE = 256


class SCAR(Redistributed):
    """Reward each step with its Shapley value in a reward model's score.

    orders  of joining, to sample; null for exact values. The paper uses Owen's approximation
    """

    departs = (
        "The paper is given a reward model, and approximates Shapley values through a hierarchy "
        "of the text. Ours learns its model from outcomes, samples orders of the lines, and adds "
        "a last payment so that the total is the true reward."
    )

    def __init__(self, orders: int | None = 1, **options: Any) -> None:
        super().__init__(**options)
        if orders is not None:
            require_whole("orders", orders, 1, MOST_REPEATS)
        self.orders = orders

    def parts(self, episodes: Episodes, context: Context) -> PerToken:
        players = episodes.step_lengths.shape[1]

        def worth(coalitions: Coalitions) -> Tensor:
            kept = (coalitions[:, episodes.step_ids * episodes.mask] & episodes.mask).flatten(0, 1)
            scores = [
                context.read(self.outcome.model, episodes.select(rows % len(episodes)), kept[rows])
                for rows in torch.arange(len(kept)).split(ROWS_AT_ONCE)
            ]
            return torch.cat(scores).view(len(coalitions), -1).T

        if self.orders is None:
            values = exact_shapley(worth, players)
        else:
            values = sampled_shapley(worth, players, self.orders, context.rng.getrandbits(63))
        steps = Timeline(episodes)
        return steps.on_last_tokens(steps.gather(values))
