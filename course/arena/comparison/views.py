"""A comparison's figure and tables, for its report and for the chapters."""

import numpy as np

from course.arena.comparison.results import UNITS, Comparison
from course.experiments.intervals import Score
from course.experiments.runs import Run
from course.views import Html, Line, Panel, band, plot, table
from course.views.pictures import Picture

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
    """Only as far as it was measured."""
    setup = comparison.setup
    scale = _SCALES[unit]
    lines = []
    for name in comparison.finished:
        runs = comparison.runs(name)
        # Matplotlib would read a dollar sign as a formula, and hide a leading underscore.
        label = " " + name.replace("$", r"\$")
        costs = np.array(max((run.curve[unit] for run in runs), key=len))
        costs = costs[: 1 + np.searchsorted(costs, comparison.budget(unit))]
        curves = np.array([run.success_at(costs, unit, setup.cap) for run in runs])
        if setup.stops_at_target:  # The median is known until half of the runs have stopped.
            low, middle, high = np.quantile(curves, [0.25, 0.5, 0.75], axis=0)
            known = np.cumsum(middle >= setup.cap) <= 1
            lines.append(
                Line(label, costs[known] / scale, middle[known], (low[known], high[known]))
            )
        else:
            lines.append(band(label, costs / scale, curves))
    if live:
        lines.append(Line("live run", np.array(live.curve[unit]) / scale, live.success, bold=True))
    right = min(comparison.budget(unit) / scale, max(line.x[-1] for line in lines))
    return Panel(
        lines, _AXES[unit], "held-out success", ylim=(0, setup.cap + 0.03), xlim=(0, 1.02 * right)
    )


def learning_curves(comparison: Comparison, finding: str, live: Run | None = None) -> Picture:
    seeds = len(comparison.seeds)
    how = f"Means of {seeds} seeds, with 95% intervals."
    if comparison.setup.stops_at_target:
        how = f"Medians and quartiles of {seeds} runs, each stopped at {comparison.setup.target:g}."
    orders = (f"By {unit}, from the best: {', '.join(comparison.ranking(unit))}." for unit in UNITS)
    panels = (learning_panel(comparison, unit, live) for unit in UNITS)
    return plot(
        *panels, caption=f"{finding} {how}", alt=" ".join(["Success against cost.", *orders])
    )


def against_the_first(comparison: Comparison, finding: str) -> Html:
    """Where each method ends, and how its area under the curve differs from the first's."""
    first = comparison.finished[0]
    count = len(comparison.seeds)
    stops = comparison.setup.stops_at_target

    def outcome(name: str) -> str:
        if not stops:
            return f"{np.mean([run.success[-1] for run in comparison.runs(name)]):.2f}"
        reached = int(np.isfinite(comparison.costs(name)).sum())
        found = comparison.cost(name)
        return written(found, ",.0f") if found else f"{reached} of {count} got there"

    def gain(name: str, unit: str) -> str:
        return written(None if name == first else comparison.gain(name, first, unit), "+.2f")

    rows = [
        [
            name,
            f"{comparison.methods[name].rate:g}",
            outcome(name),
            gain(name, "episodes"),
            gain(name, "tokens"),
            comparison.collapses(name),
        ]
        for name in comparison.finished
    ]
    ending = f"episodes to {comparison.setup.target:g}" if stops else "final success"
    header = [
        "method",
        "learning rate",
        ending,
        f"gain over {first}, equal episodes",
        "equal tokens",
        "collapsed",
    ]
    how = (
        f"A gain is in mean success over the whole budget, on {count} seeds. Its 95% interval "
        "allows for the luck of tuning."
    )
    return table(header, rows, f"{finding} {how}")
