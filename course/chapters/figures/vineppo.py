"""07 · VinePPO: its own figures and widgets."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from scipy import stats
from torch import Tensor

from course.chapters.shared_cases import ten_step_chain
from course.credit.context import Context
from course.credit.episode_level.grpo import RLOO
from course.credit.vineppo import VinePPO
from course.episodes import Episodes
from course.policies.language import LanguagePolicy
from course.policies.prefixes import Prefixes
from course.tasks import Task
from course.truth.exact import exact_return
from course.truth.gradients import episode_gradients, grade_gradients, gradient_of
from course.views.explorer import Explorer, stops
from course.views.sketches import WIDTH, segment, svg, text
from course.views.strips import credit_strip
from course.views.style import BLUE, INK, ORANGE, Html, table


def grow_the_vine(
    task: Task, policy: LanguagePolicy, completion: Episodes, vine_advantages: Callable[..., Tensor]
) -> Explorer:
    context = Context(task, policy)
    rewards = context.rollouts(completion, Prefixes.before_steps(completion), 64)
    true_values = context.truth(completion).values[0, completion.step_starts[0]]
    assert completion.completions
    steps = [*completion.completions[0].splitlines()[:-1], "the answer"]
    step_ids = torch.arange(len(steps))[None]

    def advantages(of_rollouts: Tensor) -> Tensor:
        mask = torch.ones_like(step_ids)
        return vine_advantages(of_rollouts[None], completion.rewards, step_ids, mask)[0]

    def draw(count: int) -> str:
        used = rewards[:, :count]
        shown = {"VinePPO": advantages(used), "true advantage": advantages(true_values[:, None])}
        tree = rollout_tree(steps, used, used.mean(dim=1), true_values)
        return tree + credit_strip(steps, shown, heading="step")

    return Explorer(
        draw,
        "More rollouts narrow the range in which each estimate falls. Within it, a smaller K can "
        "still be luckier. The completion runs along the bottom, and each branch is one rollout.",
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


class WholeGradient(NamedTuple):
    cosine: float  # Of the mean update, to the true gradient.
    noise: float  # One update's variance, over the mean's squared norm.


def grade_the_gradients(batches: int) -> tuple[Html, dict[str, WholeGradient]]:
    task, policy = ten_step_chain()
    context = Context(task, policy, prompts=batches, group_size=8)
    episodes = context.sample()
    true_gradient = gradient_of(exact_return(task, policy), policy)
    methods = {
        "RLOO": RLOO(),
        **{f"K = {k}": VinePPO(k, whiten=False) for k in (1, 2, 9)},
        "K = 9, the first 4 steps only": VinePPO(9, step_cap=4, spread_cap=False, whiten=False),
        "K = 9, joined into 4 steps": VinePPO(9, step_cap=4, whiten=False),
    }
    grades = {}
    for name, method in methods.items():
        each = episode_gradients(policy, episodes, method.credit(episodes, context))
        updates = each.view(batches, 8, -1).mean(dim=1)
        grade = grade_gradients(updates, true_gradient)
        noise = grade.variance / float(updates.mean(dim=0).square().sum())
        grades[name] = WholeGradient(grade.cosine, noise)
    shown = table(
        ["advantages", "cosine of the mean update to the truth", "variance / squared norm"],
        [[name, *(f"{x:.2f}" for x in grade)] for name, grade in grades.items()],
        "Any K points the right way, but one rollout is noisier than broadcasting. Keeping only "
        "the first steps is biased, and joining steps is not.",
    )
    return shown, grades
