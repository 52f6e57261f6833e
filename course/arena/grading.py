"""Grade an estimator's advantages against the truth, under a policy that stands still."""

import random
from collections import defaultdict
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float
from scipy.stats import rankdata
from torch import Tensor

from course.arena.referee import Refereed
from course.arena.tasks import BenchmarkTask
from course.credit import Context, Cost
from course.credit.timeline import PerEpisodeStep, StepMask, Timeline, steps_of
from course.episodes import PerToken
from course.truth import gradient_of, true_credit

Flat = Float[Tensor, " units"]

TIE = 1e-6  # Of the largest size in the batch. Anything closer differs only by rounding.
DECISIVE = 0.01  # An episode has a decisive step if one changes the value by this much.


def tolerance(values: Tensor) -> float:
    return TIE * float(values.abs().max())


def sign_accuracy(credit: Flat, truth: Flat) -> Tensor:
    """The share of |true advantage| whose sign is matched. Zero credit earns half."""
    signs = credit.sign() * (credit.abs() > tolerance(credit))
    return ((1 + signs * truth.sign()) / 2 * truth.abs()).sum() / truth.abs().sum()


def ranks(values: Flat) -> Flat:
    """From 1 up. Tied values share the mean of their ranks."""
    ordered, order = values.sort()
    levels = F.pad(ordered.diff() > tolerance(values), (1, 0)).cumsum(dim=0)
    return torch.from_numpy(rankdata(levels.numpy()))[order.argsort()]


def rank_correlation(credit: Flat, truth: Flat) -> Tensor:
    """Spearman's. It is 0 for constant credit, and NaN if the truth is constant."""
    own, true = (rank - rank.mean() for rank in map(ranks, (credit, truth)))
    return own @ true / (own.norm().clamp(min=1e-12) * true.norm())


def decisive_hits(
    credit: PerEpisodeStep, truth: PerEpisodeStep, mask: StepMask
) -> Float[Tensor, " episodes"]:
    """For each episode that has a decisive step, the chance that the credit points to it.

    The credit points to its highest step if that step helped, and to its lowest if it harmed.
    A tie is broken at random, so broadcast credit scores what a guess would.
    """
    largest = truth.gather(1, (truth.abs() * mask).argmax(dim=1, keepdim=True))

    def at_the_top(values: PerEpisodeStep) -> StepMask:
        turned = torch.where(mask, values * largest.sign(), -torch.inf)
        return turned >= turned.amax(dim=1, keepdim=True) - tolerance(values[mask])

    picked = at_the_top(credit)
    hits = (picked & at_the_top(truth)).sum(dim=1) / picked.sum(dim=1)
    return hits[largest[:, 0].abs() >= DECISIVE]


def gradient_moments(
    updates: Float[Tensor, "batches parameters"], true_gradient: Float[Tensor, " parameters"]
) -> dict[str, float]:
    """Unbiased estimates of the parts of an update, in the estimator's own scale.

    along     the mean update's length along the true gradient
    across    its squared length at right angles to it; the estimate can be below zero
    variance  of one update about the mean, summed over parameters
    energy    one update's mean squared length, which is along² + across + variance
    cosine    the mean, over updates, of the cosine to the true gradient; 0 for no update
    """
    updates, direction = updates.double(), F.normalize(true_gradient.double(), dim=0)
    along, lengths, count = updates @ direction, updates.norm(dim=1), len(updates)
    rest = updates - along[:, None] * direction
    # Products of different batches only. Squaring the mean would count its noise as bias.
    across = (rest.sum(dim=0).square().sum() - rest.square().sum()) / (count * (count - 1))
    return {
        "along": float(along.mean()),
        "across": float(across),
        "variance": float(updates.var(dim=0).sum()),
        "energy": float(lengths.square().mean()),
        "cosine": float((along / lengths).nan_to_num().mean()),
    }


UNITS = ("episode", "step", "token")  # From coarse to fine.
PRACTICE_BATCHES = 32  # For an estimator that defines `update`, before it is graded.


def own_unit(credit: PerToken, steps: Timeline) -> str:
    """The coarsest unit within which the credit never varies."""
    means = _step_means(credit, steps)
    if (steps.spread(means) - credit).abs().max() > tolerance(credit):
        return "token"
    varies = (means - means[:, :1])[steps.mask].abs().max() > tolerance(credit)
    return "step" if varies else "episode"


def _step_means(credit: PerToken, steps: Timeline) -> Tensor:
    return steps.totals(credit) / steps.totals(steps.episodes.mask.double()).clamp(min=1)


def grade(
    method: Refereed, benchmark: BenchmarkTask, seed: int, strength: str, batches: int
) -> dict[str, Any]:
    task, policy, cost = benchmark.graded_task, benchmark.policy(strength), Cost()
    practice = PRACTICE_BATCHES if method.learns else 1  # Even one lets it fit a model first.

    def context_for(batch: int | str, step: int) -> Context:
        # Every estimator that samples in the usual way is graded on the same episodes.
        rng = random.Random(f"{strength}/{seed}/{batch}")
        return Context(task, policy, benchmark.prompts, benchmark.group_size, rng, cost, step=step)

    method.prepare(context_for("preparation", 0))
    for step in range(practice):
        context = context_for(f"practice {step}", step)
        episodes = method.collect(context)
        method.credit(episodes, context)
        method.update(episodes, context)
    spent_before = cost.tokens

    pairs: dict[str, list[tuple[Tensor, Tensor]]] = defaultdict(list)
    units, hits, updates = set(), [], []
    for batch in range(batches):
        context = context_for(batch, practice + batch)
        episodes = method.collect(context)
        credit, mask = method.credit(episodes, context), episodes.mask
        weighted = credit * method.loss_weights(episodes, context)
        updates.append(gradient_of((weighted * policy.logprobs(episodes)).sum(), policy))
        cost.scored_tokens += int(mask.sum())
        method.update(episodes, context)

        credit, truth = credit.double(), true_credit(task, policy, episodes).advantages.double()
        steps = steps_of(episodes, task)
        unit = own_unit(credit, steps)
        # Credit that is copied to a step's tokens is one number for the step, and not a sum.
        by_step = steps.totals(credit) if unit == "token" else _step_means(credit, steps)
        true_by_step = steps.totals(truth)
        pairs["episode"].append((by_step[:, 0], true_by_step.sum(dim=1)))
        pairs["step"].append((by_step[steps.mask], true_by_step[steps.mask]))
        pairs["token"].append((credit[mask], truth[mask]))
        hits.append(decisive_hits(by_step, true_by_step, steps.mask))
        units.add(unit)

    found: dict[str, Any] = {"unit": max(units, key=UNITS.index)}
    for unit, compared in pairs.items():
        stakes = torch.stack([truth.abs().sum() for _, truth in compared])
        signs = torch.stack([sign_accuracy(*pair) for pair in compared])
        found[f"sign_{unit}"] = float((signs * stakes).nansum() / stakes.sum())
        found[f"rank_{unit}"] = float(
            torch.stack([rank_correlation(*p) for p in compared]).nanmean()
        )
    return found | {
        "decisive": float(torch.cat(hits).mean()),
        **gradient_moments(torch.stack(updates), benchmark.true_gradient(strength)),
        "tokens": (cost.tokens - spent_before) / batches,
        "setup_tokens": spent_before,
    }
