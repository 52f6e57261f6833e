"""07 · VinePPO: its own figures and widgets."""

from collections.abc import Callable, Sequence

import torch
from scipy import stats
from torch import Tensor

from course.views.explorer import Explorer, stops
from course.views.sketches import WIDTH, segment, svg, text
from course.views.strips import credit_strip
from course.views.style import BLUE, INK, ORANGE


def grow_the_vine(
    steps: Sequence[str],
    rewards: Tensor,
    true_values: Tensor,
    reward: float,
    rollout_values: Callable[[Tensor, Tensor], Tensor],
    vine_advantages: Callable[[Tensor, Tensor, Tensor], Tensor],
) -> Explorer:
    """`rewards[j]` holds 64 rollouts from before step j. The first K of them are used."""

    def advantages(values: Tensor) -> Tensor:
        return vine_advantages(values[None], torch.tensor([reward]), torch.ones(1, len(steps)))[0]

    def draw(count: int) -> str:
        used = rewards[:, :count]
        values = rollout_values(used, torch.ones_like(used).bool())
        credits = {"VinePPO": advantages(values), "true (near-exact)": advantages(true_values)}
        return rollout_tree(steps, used, values, true_values) + credit_strip(
            steps, credits, heading="step"
        )

    return Explorer(
        draw,
        "More rollouts narrow the range in which each estimate falls. Within it, a smaller K can "
        "still be luckier. "
        "The completion runs along the bottom, and each branch is one rollout.",
        count=stops("Rollouts K", [1, 2, 3, 4, 6, 9, 16, 32, 64], 2),
    )


def _likely(value: float, count: int) -> str:
    low, high = stats.binom.interval(0.95, count, min(max(value, 0), 1))
    return f"{low / count:.2f} to {high / count:.2f}"


def rollout_tree(steps: Sequence[str], rewards: Tensor, values: Tensor, true_values: Tensor) -> str:
    """A completion as a trunk, with a fan of rollouts from before each step.

    `rewards` is (steps, K).
    """
    left, trunk, reach = 165, 150, 105
    gap, count = (WIDTH - left - 10) / len(steps), rewards.shape[1]
    shapes = [
        segment(left, trunk, WIDTH - 10, trunk, INK, 3),
        text(8, 18, "● right", "start", f'fill="{BLUE}"'),
        text(70, 18, "○ wrong", "start", f'fill="{ORANGE}"'),
        text(8, trunk + 42, "estimate", "start"),
        text(8, trunk + 62, "true value", "start"),
        text(8, trunk + 82, "95% of estimates", "start"),
    ]
    for j, step in enumerate(steps):
        root = left + j * gap
        for k, reward in enumerate(rewards[j].sort(descending=True).values.tolist()):
            tip = root + 0.85 * gap * ((k + 0.5) / count - 0.5), trunk - reach + 9 * (k % 4)
            colour = BLUE if reward else ORANGE
            shapes += [
                f'<g opacity="0.35">{segment(root, trunk, *tip, colour)}</g>',
                f'<circle cx="{tip[0]:.1f}" cy="{tip[1]}" r="2.6" stroke="{colour}" '
                f'fill="{colour if reward else "white"}"/>',
            ]
        shapes += [
            f'<circle cx="{root:.1f}" cy="{trunk}" r="5"/>',
            text(root + gap / 2, trunk + 18, step),
            text(root, trunk + 42, f"{values[j]:.2f}", extra='font-weight="bold"'),
            text(root, trunk + 62, f"{true_values[j]:.2f}"),
            text(root, trunk + 82, _likely(float(true_values[j]), count)),
        ]
    pairs = "; ".join(f"{v:.2f} against {t:.2f}" for v, t in zip(values, true_values, strict=True))
    return svg(
        shapes, trunk + 92, f"A tree of {count} rollouts a step. Estimate and truth: {pairs}."
    )
