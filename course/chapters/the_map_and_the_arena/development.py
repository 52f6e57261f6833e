"""The steps from CRBC to Ledger, on the three tasks that were set aside for developing it."""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import fmean

import torch

from course.arena.learning import learn
from course.arena.referee import Refereed
from course.arena.suite import ALL_EVENTS
from course.credit import GRPO, Context, Ledger, Method, Oracle, Stitch
from course.episodes import Episodes, PerToken
from course.policies import Prefixes

RATES = {"long": (0.5, 2.0), "luck": (0.25, 0.5, 1.0), "chains": (0.01, 0.02)}


class WithRollouts(Ledger):
    """At each row's least likely token, add the value measured by one rollout on either side."""

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        rows = torch.arange(len(episodes))
        inner = torch.arange(episodes.mask.shape[1]) < episodes.lengths[:, None] - 1
        unsure = torch.where(inner, episodes.logprobs, 1).argmin(dim=1)
        before, after = (
            context.rollouts(episodes, Prefixes(rows, unsure + side), 1)[:, 0] for side in (0, 1)
        )
        credit = super().credit(episodes, context)
        measured = (after - before) * credit.abs().max()  # At the size of the other credit.
        return credit.index_put((rows, unsure), measured, accumulate=True)


VARIANTS: dict[str, Callable[[], Method]] = {
    "GRPO": GRPO,
    "Stitch": Stitch,
    "the graph alone": partial(Ledger, memory=0, by_meaning=False),
    "with a memory": partial(Ledger, by_meaning=False),
    "and meaning: Ledger": Ledger,
    "and two rollouts": WithRollouts,
    "oracle": Oracle,
}
WITHOUT_A_GRAPH = ("the graph alone", "with a memory")  # A single reply gives them no credit.


def mean_successes(seed: int, variant: str, task: str) -> Iterator[dict[str, float]]:
    """A point for each learning rate: the arena's mean success, for equal episodes."""
    for rate in RATES[task]:
        method = Refereed(VARIANTS[variant](), trusted=variant == "oracle")
        yield {
            "rate": rate,
            "success": fmean(learn(method, ALL_EVENTS[task], rate, seed)["curves"]),
        }
