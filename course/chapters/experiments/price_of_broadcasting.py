"""03 · The price of broadcasting: its experiments.

`course record NAME` rebuilds each of its `STUDIES`.
"""

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor

from course.arena.comparison.studies import FULL_BUDGET, SMALL_BATCHES, ComparisonStudy
from course.arena.entries import Entry
from course.errors import one_of
from course.tasks import ForkChain

TARGET_SUCCESS = 0.8
FORKS = 5
SHARED_WEIGHTS = 16
LEARNING_RATES = 2.0 ** torch.arange(0, 10)
EPISODE_BUDGET = 4096

Choices = Bool[Tensor, "runs batch time"]


def chain_credit(
    kind: str, correct: Choices, chances: Float[Tensor, "runs time"], forks: list[int]
) -> Float[Tensor, "runs batch time"]:
    """Each step's credit: the reward minus its exact mean, or the exact advantage."""
    at_forks, passed = chances[:, None, forks], correct[:, :, forks].cumprod(dim=2)
    still_needed = at_forks.flip(2).cumprod(dim=2).flip(2)
    values = F.pad(passed, (1, 0), value=1) * F.pad(still_needed, (0, 1), value=1)
    if one_of("credit", kind, ("broadcast", "oracle")) == "broadcast":
        return (values[:, :, -1:] - values[:, :, :1]).expand(correct.shape)
    return torch.zeros(correct.shape).index_copy(2, torch.tensor(forks), values.diff())


def _learn(
    kind: str,
    horizon: int,
    batch: int,
    shared: bool,
    rates: Float[Tensor, "rates seeds"],
    seed: int,
) -> Float[Tensor, "rates seeds"]:
    """Plain gradient ascent, until 90% of some rate's runs have reached the target."""
    generator = torch.Generator().manual_seed(seed)
    forks, runs = list(ForkChain(horizon, FORKS).forks), rates.numel()
    features = F.normalize(torch.randn(runs, horizon, SHARED_WEIGHTS, generator=generator), dim=2)
    logits, needed = torch.zeros(runs, horizon), torch.full((runs,), torch.inf)
    for episodes in range(batch, EPISODE_BUDGET + 1, batch):
        chances = logits.sigmoid()
        correct = torch.rand(runs, batch, horizon, generator=generator) < chances[:, None]
        scores = correct.float() - chances[:, None]
        step = (chain_credit(kind, correct, chances, forks) * scores).mean(dim=1)
        if shared:  # The chain rule down to the weights, and their effect on every logit.
            step = (features @ (step[:, None] @ features).mT)[:, :, 0]
        logits += rates.reshape(runs, 1) * step
        reached = logits[:, forks].sigmoid().prod(dim=1) >= TARGET_SUCCESS
        needed[reached & needed.isinf()] = episodes
        if needed.isfinite().view_as(rates).float().mean(dim=1).max() >= 0.9:
            break
    return needed.view_as(rates)


def episodes_needed(
    kind: str, horizon: int, batch: int, *, shared: bool = True, seeds: int = 200
) -> Float[Tensor, " seeds"]:
    """Each seed's episodes to the target, at the rate that got 90% of other seeds there first.

    The slowest tenth of the runs is stopped early and reads infinity: quote the median.
    """
    tuning = _learn(
        kind, horizon, batch, shared, LEARNING_RATES[:, None].repeat(1, seeds), seed=100
    )
    best = LEARNING_RATES[tuning.isfinite().sum(dim=1).argmax()]
    return _learn(kind, horizon, batch, shared, best.repeat(1, seeds), seed=0)[0]


# The paper's baseline for SP³O differs from it only in where the critic is trained.
_DENSE_PPO = Entry.of("ppo", critic_warmup=20, pool_critic_loss=False, whiten=False)

STUDIES = {
    # Chapters 03 to 14 each show some of its rows.
    "on_reasoning": ComparisonStudy(
        "reasoning",
        {
            "GRPO": "grpo",
            "oracle": "oracle",
            "Dr. GRPO": "dr_grpo",
            "DAPO": "dapo",
            "PPO": "ppo",
            "VinePPO": "vineppo",
            "RREDCoT": "rredcot",
            "dense PPO": _DENSE_PPO,
            "SP³O": "sp3o",
            "DelTA": "delta",
        },
        task_options={"length": 8},
        steps=120,
        learning_rate=0.01,
        **SMALL_BATCHES,
        **FULL_BUDGET,
    )
}
