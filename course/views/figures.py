"""Line charts with a caption and alt text. Chapters supply the data and nothing else."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from course.experiments import Run, mean_interval
from course.views.pictures import Picture
from course.views.style import INK, PALETTE

_MARKERS = "osD^vP"
_MORE_MARKERS = _MARKERS + "X"  # Seven shapes and six colours take 42 points to repeat.
_STYLE: Any = {
    "font.size": 10,
    "axes.titlesize": 10.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 1.6,
}

PANELS_IN_A_ROW = 3


@dataclass(frozen=True)
class Line:
    label: str
    x: Any
    y: Any
    interval: Any = None  # The lower and upper edges of a shaded band.
    dashed: bool = False  # For theory and other reference lines, which are drawn in black.
    colour: int | None = None  # A place in the palette, if not the next one.
    joined: bool = True  # If false, a scatter of points.
    bold: bool = False  # For the reader's own run, which is drawn in black over the rest.


def band(label: str, x: Any, samples: Any, colour: int | None = None) -> Line:
    """The mean of `samples`, one row for each seed, with its 95% interval."""
    mean, half_width = mean_interval(samples)
    return Line(label, x, mean, (mean - half_width, mean + half_width), colour=colour)


def each_run(label: str, runs: Sequence[Run], unit: str, colour: int) -> list[Line]:
    """Held-out success against cost, with one line for each recorded run."""
    return [
        Line("" if i else label, run.curve[unit], run.curve["success"], colour=colour)
        for i, run in enumerate(runs)
    ]


@dataclass(frozen=True)
class Panel:
    lines: Sequence[Line]
    xlabel: str
    ylabel: str
    title: str = ""
    log: str = ""  # "x", "y" or "xy"
    ylim: tuple[float, float | None] | None = None
    xlim: tuple[float, float] | None = None


def plot(*panels: Panel, caption: str, alt: str) -> Picture:
    width = 6.2 if len(panels) == 1 else 8.6
    rows = math.ceil(len(panels) / PANELS_IN_A_ROW)
    has_legend = any(line.label for panel in panels for line in panel.lines)
    with rc_context(_STYLE):
        height = 3.3 + 1.4 * (rows - 1) + 0.4 * has_legend
        figure = Figure(figsize=(width, height), layout="constrained")
        for place, panel in enumerate(panels, start=1):
            _draw(figure.add_subplot(rows, math.ceil(len(panels) / rows), place), panel)
        legends = [[line.label for line in panel.lines] for panel in panels]
        if len(panels) > 1 and has_legend and all(own == legends[0] for own in legends):
            for axes in figure.axes:  # One legend serves them all.
                axes.legend().remove()
            handles, labels = figure.axes[0].get_legend_handles_labels()
            figure.legend(handles, labels, loc="outside lower center", ncols=min(4, len(labels)))
        return Picture.of(figure, caption, alt)


class Point(NamedTuple):
    label: str
    x: float
    y: float
    low: float
    high: float


def scatter(
    panels: Mapping[str, Sequence[Point]], xlabel: str, ylabel: str, caption: str, alt: str
) -> Picture:
    """Labelled points with vertical intervals, over a logarithmic x axis. One legend serves all."""
    labels = list(dict.fromkeys(point.label for points in panels.values() for point in points))
    # A label may be a user's text, in which a dollar sign must not start a formula.
    with rc_context(_STYLE | {"text.parse_math": False, "lines.markersize": 8}):
        figure = Figure(figsize=(8.6, 3.1 + 0.22 * (len(labels) // 4 + 1)), layout="constrained")
        grid, handles = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0], {}
        for axes, (title, points) in zip(grid, panels.items(), strict=True):
            for label, x, y, low, high in points:
                i = labels.index(label)
                colour, marker = PALETTE[i % len(PALETTE)], _MORE_MARKERS[i % len(_MORE_MARKERS)]
                axes.vlines(x, low, high, color=colour, linewidth=1, alpha=0.6)
                # Hollow, so that equal points do not hide each other.
                [handles[label]] = axes.plot(x, y, marker, color=colour, fillstyle="none", mew=1.5)
            axes.set(title=title, xscale="log", xlim=(0.6, 1.5 * max(2, *(p.x for p in points))))
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
            axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            axes.xaxis.set_minor_formatter(NullFormatter())
        grid[0].set_ylabel(ylabel)
        grid[len(grid) // 2].set_xlabel(xlabel)
        # Matplotlib would hide a label that begins with an underscore.
        shown = [" " + (label if len(label) <= 32 else label[:31] + "…") for label in labels]
        figure.legend([handles[k] for k in labels], shown, loc="outside lower center", ncols=4)
        return Picture.of(figure, caption, alt)


def _tick(value: float, _: object) -> str:
    return f"{value / 1e6:g} million" if value >= 1e6 else f"{value:,.10g}"


def _draw(axes: Axes, panel: Panel) -> None:
    solid = 0
    for line in panel.lines:
        x, y = np.asarray(line.x, dtype=float), np.asarray(line.y, dtype=float)
        if line.dashed or line.bold:
            style, width = ("-", 2.4) if line.bold else ("--", 1)
            axes.plot(x, y, style, color=INK, linewidth=width, label=line.label or None, zorder=3)
            continue
        index = (solid if line.colour is None else line.colour) % len(PALETTE)
        solid += 1
        # Markers tell the lines apart without colour.
        marks: Any = {"marker": _MARKERS[index], "markersize": 4, "markevery": max(1, len(x) // 7)}
        if not line.joined:
            marks |= {"linestyle": "none", "markevery": 1, "markersize": 3, "alpha": 0.4}
        axes.plot(x, y, color=PALETTE[index], linewidth=1.4, label=line.label or None, **marks)
        if line.interval is not None and len(x) == 1:
            axes.vlines(x, *line.interval, color=PALETTE[index])
        elif line.interval is not None:
            axes.fill_between(x, *line.interval, color=PALETTE[index], alpha=0.18, linewidth=0)
    axes.set(xlabel=panel.xlabel, ylabel=panel.ylabel, title=panel.title)
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        if name in panel.log:
            axes.set(**{f"{name}scale": "log"})
            axis.set_minor_formatter(NullFormatter())
        axis.set_major_formatter(FuncFormatter(_tick))
    if panel.ylim:  # Setting any limit, even None, would stop a log scale from fitting the data.
        axes.set_ylim(*panel.ylim)
    if panel.xlim:
        axes.set_xlim(*panel.xlim)
    if "x" in panel.log and len({x for line in panel.lines for x in np.asarray(line.x)}) <= 8:
        axes.set_xticks(panel.lines[0].x)
    elif "x" not in panel.log:
        axes.locator_params(axis="x", nbins=5)
    if any(line.label for line in panel.lines):
        # Below the axes, where it cannot cover the data.
        names = [line.label for line in panel.lines if line.label]
        columns = len(names) if sum(len(name) + 7 for name in names) <= 52 else 2
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.19), ncols=columns)


def training_curves(
    runs: Mapping[str, Sequence[Mapping[str, Any]] | Mapping[str, Sequence[Any]]],
    metrics: Sequence[str],
    caption: str,
    smooth: int = 1,
) -> Picture:
    """A panel for each metric. A run is a list of steps' metrics, or a list for each metric.

    With `smooth`, each point is the mean of so many steps.
    """
    panels = []
    for metric in metrics:
        by_run = {
            label: run[metric] if isinstance(run, Mapping) else [row[metric] for row in run]
            for label, run in runs.items()
        }
        panels.append(smoothed_panel(by_run, metric, smooth))
    alt = " ".join(
        f"{line.label} {panel.title} goes from {line.y[0]:.2f} to {line.y[-1]:.2f}.".strip()
        for panel in panels
        for line in panel.lines
    )
    note = f" Each point is a mean of {smooth} steps." * (smooth > 1)
    return plot(*panels, caption=caption + note, alt=alt)


def smoothed_panel(runs: Mapping[str, Sequence[float]], title: str, smooth: int) -> Panel:
    """Each run has a value for every step."""
    lines = []
    for label, values in runs.items():
        bins = np.array_split(np.arange(len(values)), max(1, len(values) // smooth))
        means = [np.array(values)[steps].mean() for steps in bins]
        lines.append(Line(label, [steps[-1] + 1 for steps in bins], means))
    is_a_share = all(0 <= min(line.y) <= max(line.y) <= 1 for line in lines)
    is_a_share &= not any(word in title for word in ("entropy", "norm", "KL"))
    return Panel(lines, "step", "", title, ylim=(0, 1.03) if is_a_share else None)
