"""06 · Critics and GAE: its own figures and widgets."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from course.chapters.shared_cases import ten_step_chain
from course.credit.context import Context
from course.credit.functions import as_method
from course.episodes import Episodes
from course.experiments.next_steps import next_steps
from course.functional.gae import explained_variance
from course.policies.language import LanguagePolicy
from course.tasks.arithmetic import ArithmeticChains
from course.truth.enumeration import enumerate_episodes
from course.truth.exact import exact_return, exact_truth
from course.truth.gradients import episode_gradients, gradient_of
from course.views.explorer import Explorer, stops
from course.views.figures import Panel, band, plot
from course.views.sketches import curves
from course.views.style import Html, table

LAMBDAS = [i / 10 for i in range(11)]


def monte_carlo_against_td(td_errors: Callable[..., Tensor], episodes: int) -> Html:
    seeds = 20
    task, policy = ten_step_chain()
    played = policy.play(task, [0], seeds * episodes, seed=0)
    true_values = exact_truth(task, policy, played).values
    visited = played.states
    assert visited is not None

    def errors_of(bootstraps: bool, alpha: float) -> Tensor:
        """For each seed, the error of the values along each episode, before learning from it."""
        tables = torch.zeros(seeds, task.state_count)
        errors = []
        for rows in torch.arange(len(played)).split(seeds):
            rewards = played.rewards[rows]
            values = tables.gather(1, visited[rows])
            errors.append((values - true_values[rows]).square().mean(dim=1).sqrt())
            surprises = rewards[:, None] - values
            if bootstraps:
                surprises = td_errors(rewards, values, played.mask[rows].long())
            tables.scatter_add_(1, visited[rows], alpha * surprises)
        return torch.stack(errors, dim=1).view(seeds, -1, 5).mean(dim=2)

    panels = []
    for alpha in (0.05, 0.3):
        lines = [
            band(name, range(0, episodes, 5), errors_of(name == "TD", alpha))
            for name in ("Monte Carlo", "TD")
        ]
        panels.append(
            Panel(lines, "episodes", "error of the values", f"α = {alpha}", ylim=(0, 0.6))
        )
    return plot(
        *panels,
        caption="TD starts more slowly, and with a large step it is the steadier of the two. "
        "Root-mean-square error against the exact values, with 95% intervals over 20 seeds.",
        alt="Two panels of falling errors. Monte Carlo's falls first in both. "
        "With the large step, TD's settles lower.",
    )


def bias_against_variance(gae: Callable[..., Tensor]) -> Explorer:
    task, policy = ten_step_chain()
    listed, probabilities = enumerate_episodes(task, policy)
    true_values = exact_truth(task, policy, listed).values
    true_gradient = gradient_of(exact_return(task, policy), policy)

    def grade(critic_error: float, lam: float) -> tuple[float, float]:
        """One episode's squared bias and variance."""
        values = true_values.lerp(true_values[0, 0], critic_error)
        advantages = gae(listed.rewards, values, listed.mask.long(), lam)
        estimates = episode_gradients(policy, listed, advantages).double()
        mean = probabilities @ estimates
        unit = true_gradient.square().sum()
        bias = (mean - true_gradient).square().sum()
        variance = (probabilities @ (estimates - mean).square()).sum()
        return float(bias / unit), float(variance / unit)

    errors = [0.0, 0.25, 0.5, 0.75, 1.0]
    grades = {error: torch.tensor([grade(error, lam) for lam in LAMBDAS]) for error in errors}

    def draw(lam: float, error: float, batch: int) -> str:
        bias, variance = (grades[error] / torch.tensor([1, batch])).T
        total, at = bias + variance, LAMBDAS.index(lam)
        lines = {"squared bias": bias, "variance": variance, "their sum": total}
        words = (
            f"At λ = {lam:g}: squared bias {bias[at]:.2f}, variance {variance[at]:.2f}. "
            f"The best λ here is {LAMBDAS[int(total.argmin())]:g}."
        )
        chart = curves(LAMBDAS, lines, "λ", "error of the gradient", (0, 1), marks=[lam])
        return f"<div>{words}</div>{chart}"

    return Explorer(
        draw,
        "A lower λ buys less variance with more bias, at a price set by the critic's error. "
        "Both are exact, in units of the true gradient's squared norm.",
        lam=stops("λ", LAMBDAS, 5),
        error=stops("Critic's error", errors, 2),
        batch=stops("Episodes", [4, 8, 16, 64, 256], 2),
    )


class CriticGrade(NamedTuple):
    explained: float
    picks: float


@torch.no_grad()
def grade_critics(
    task: ArithmeticChains, policy: LanguagePolicy, critics: Mapping[str, Any], problems: int
) -> tuple[Html, dict[str, CriticGrade]]:
    """Each of `critics` is a function of a batch. The truth and two controls are added."""
    test = policy.play(task, task.problems(problems, 0, "held_out"), 1, seed=0)
    choices = next_steps(task, policy, test)
    context = Context(task, policy)

    def true_values(episodes: Episodes) -> Tensor:
        return context.truth(episodes).values

    def one_step_late(episodes: Episodes) -> Tensor:
        line = int(episodes.step_lengths[:, 0].median())
        return true_values(episodes)[:, (torch.arange(episodes.mask.shape[1]) - line).clamp(min=0)]

    def of_episodes(critic: Any) -> Callable[[Episodes], Tensor]:
        return lambda episodes: as_method(critic.forward).credit(episodes, context)

    estimates = {f"yours, {name}": of_episodes(critic) for name, critic in critics.items()}
    estimates["the truth, one step late"] = one_step_late
    estimates["the truth"] = true_values
    estimates["the same value everywhere"] = lambda episodes: episodes.mask * 0.5
    rewards = test.broadcast(test.rewards)
    grades = {}
    for name, estimate in estimates.items():
        explained = explained_variance(estimate(test), rewards, test.mask)
        picks = choices.accuracy(choices.at_candidates(estimate(choices.episodes)))
        grades[name] = CriticGrade(float(explained), float(picks.mean()))
    shown = table(
        ["critic", "explained variance", "picks a best next step"],
        [[name, *(f"{x:z.2f}" for x in grade)] for name, grade in grades.items()],
        "A critic can explain much of the variance and still choose at random, as the last row "
        f"does. The choices are from {len(choices.is_best)} held-out states.",
    )
    return shown, grades
