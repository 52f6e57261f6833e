"""06 · Critics and GAE: its own figures and widgets."""

from collections.abc import Callable

import torch

from course.views.explorer import Explorer, stops
from course.views.sketches import curves

LAMBDAS = [i / 10 for i in range(11)]


def bias_against_variance(grade: Callable[[float, float], tuple[float, float]]) -> Explorer:
    """`grade(critic_error, lam)` gives one episode's squared bias and variance."""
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
        "Both are exact, in units of the true gradient's squared length.",
        lam=stops("λ", LAMBDAS, 5),
        error=stops("Critic's error", errors, 2),
        batch=stops("Episodes", [4, 8, 16, 64, 256], 2),
    )
