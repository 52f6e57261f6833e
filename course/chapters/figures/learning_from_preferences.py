"""16 · Learning from preferences: its own figures and widgets."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from course.rewards.losses import kl_divergence
from course.views.explorer import Explorer, choice, stops
from course.views.sketches import curves
from course.views.style import signed, table_markup

PENALTIES = (10, 2, 1, 0.7, 0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05, 0.02, 0.01)
LONGEST = 8  # The end of the axis, in nats.


def explore_the_frontier(
    optimal_policy: Callable[[Tensor, Tensor, float], Tensor],
    names: Sequence[str],
    reference: Tensor,
    rewards: Mapping[str, Tensor],
) -> Explorer:
    """`rewards` holds the "learned" and the "true" reward of every completion."""
    gains = {name: reward - reference @ reward for name, reward in rewards.items()}
    axis = torch.linspace(0, LONGEST, 41)

    def frontier(aim: str) -> dict[str, Tensor]:
        betas = torch.logspace(2, -2.5, 80).tolist()
        policies = torch.stack([optimal_policy(reference, gains[aim], beta) for beta in betas])
        kl = kl_divergence(policies, reference)
        reached = axis[axis <= kl.max()]
        return {name: _interpolated(reached, kl, policies @ gain) for name, gain in gains.items()}

    frontiers = {aim: frontier(aim) for aim in gains}

    def draw(beta: float, aim: str) -> str:
        policy, lines = optimal_policy(reference, gains[aim], beta), frontiers[aim]
        kl, x = float(kl_divergence(policy, reference)), axis[: len(lines[aim])].tolist()
        x = [round(value, 1) for value in x]
        chart = curves(
            x, lines, "KL from the reference", "gain in reward", (-6, 2), [min(kl, x[-1])]
        )
        means = ", ".join(f"{name} {signed(float(policy @ g))}" for name, g in gains.items())
        rows = [
            [names[i], f"{policy[i]:.1%}", *(signed(float(gain[i])) for gain in gains.values())]
            for i in policy.topk(3).indices.tolist()
        ]
        likeliest = table_markup(["likeliest wordings", "probability", *gains], rows)
        return f"{chart}<div>KL <b>{kl:.1f}</b>. Gains: <b>{means}</b>.</div>{likeliest}"

    return Explorer(
        draw,
        "Each β picks one point of the frontier, at the dotted upright. Along it the learned "
        "reward only rises, and the true one rises and then falls.",
        beta=stops("β", PENALTIES, PENALTIES.index(0.5)),
        aim=choice("Maximise", [(f"the {name} reward", name) for name in gains]),
    )


def _interpolated(at: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return torch.from_numpy(np.interp(at, x, y))
