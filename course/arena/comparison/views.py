"""A comparison's figure and tables, for its report and for the chapters."""

import numpy as np

from course.arena.comparison.results import UNITS, Comparison
from course.experiments.intervals import Score
from course.experiments.runs import Run
from course.views import Html, Line, Panel, band, plot, table

_AXES = {"episodes": "training episodes", "tokens": "thousands of tokens, written or read"}
_SCALES = {"episodes": 1, "tokens": 1000}


def written(score: Score | None, form: str, scale: float = 1) -> str:
    if score is None:
        return "–"
    value, low, high = (f"{x / scale:{form}}".replace("-", "−") for x in score)
    return f"{value} ({low} to {high})"


def learning_panel(
    comparison: Comparison, unit: str = "episodes", live: Run | None = None
) -> Panel:
    """Each method's mean and its interval, until the last run ends or the budget is spent."""
    target, scale = comparison.setup.target, _SCALES[unit]
    ends = [getattr(r, unit)[-1] for name in comparison.finished for r in comparison.runs(name)]
    grid = np.linspace(0, min(comparison.budget(unit), 1.1 * max(ends)), 201)
    lines = [
        # Matplotlib would read a dollar sign as a formula, and hide a leading underscore.
        band(
            " " + name.replace("$", r"\$"),
            grid / scale,
            [run.success_at(grid, unit, target) for run in comparison.runs(name)],
        )
        for name in comparison.finished
    ]
    if live:
        costs = grid[grid <= getattr(live, unit)[-1]]
        lines.append(
            Line("your run", costs / scale, live.success_at(costs, unit, target), bold=True)
        )
    return Panel(lines, _AXES[unit], "held-out success", ylim=(0, target + 0.05))


def learning_curves(comparison: Comparison, finding: str, live: Run | None = None) -> Html:
    caption = (
        f"{finding} Means of {len(comparison.seeds)} seeds, with 95% intervals. A run ends at "
        f"{comparison.setup.target:g}, and is held level from there."
    )
    orders = (f"By {unit}, from the best: {', '.join(comparison.ranking(unit))}." for unit in UNITS)
    panels = (learning_panel(comparison, unit, live) for unit in UNITS)
    return plot(*panels, caption=caption, alt=" ".join(["Success against cost.", *orders]))


def against_the_first(comparison: Comparison, finding: str) -> Html:
    """What each method costs, and how far it is ahead of the first."""
    first, count = comparison.finished[0], len(comparison.seeds)

    def cost(name: str) -> str:
        reached = int(np.isfinite(comparison.costs(name)).sum())
        found = comparison.cost(name)
        return written(found, ",.0f") if found else f"{reached} of {count} got there"

    rows = [
        [
            name,
            f"{comparison.methods[name].rate:g}",
            cost(name),
            *(
                written(None if name == first else comparison.lead(name, first, u), "+.2f")
                for u in UNITS
            ),
            comparison.collapses(name),
        ]
        for name in comparison.finished
    ]
    costs = f"episodes to {comparison.setup.target:g}"
    header = ["method", "rate", costs, f"lead over {first}, by episodes", "by tokens", "collapsed"]
    how = f"{count} seeds, with 95% intervals. A lead is in mean success over the whole budget."
    return table(header, rows, f"{finding} {how}")
