"""The lens as a still picture: for a paper, and for wherever scripts do not run."""

import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from course.views.lenses.scenes import Scene, ShownEpisode
from course.views.style import BLUE, GREY, INK, ORANGE, credit_colour, signed

WIDTH = 96  # In letters, of a font whose letters are all as wide.
FONT_SIZE = 10
LETTER, LINE = 0.602 * FONT_SIZE / 72, 0.25  # Inches.
MARGIN = 3
NARROWEST = 26
CURVE = 5.2  # Lines.
MAX_LINES = 120  # Of a panel. The picture shows those around the focus.


class _Placed(NamedTuple):
    token: int | None  # None for what the environment wrote.
    column: int
    line: int
    text: str


def _wrapped(shown: ShownEpisode, width: int, is_table: bool) -> list[_Placed]:
    placed = []
    column = line = 0
    for token, piece in enumerate(shown.pieces):
        if token in shown.seen:
            line += column > 0
            heard = " ".join(shown.seen[token].split())
            placed.append(_Placed(None, 0, line, textwrap.shorten(heard, int(1.3 * width))))
            column, line = 0, line + 1
        text = piece.replace("\n", "↵").replace("\t", " ")
        text = f"{text.strip():^7}" if is_table else text[:width]
        if column + len(text) > width:
            column, line = 0, line + 1
        placed.append(_Placed(token, column, line, text))
        column += len(text)
        if "\n" in piece:
            column, line = 0, line + 1
    sizes = list(map(abs, shown.truth)) or [0]
    focus = sizes.index(max(sizes)) if shown.focus is None else shown.focus
    first = max(0, next(p.line for p in placed if p.token == focus) - MAX_LINES // 2)
    first *= placed[-1].line >= MAX_LINES
    return [p._replace(line=p.line - first) for p in placed if 0 <= p.line - first < MAX_LINES]


def draw(scene: Scene, shown: ShownEpisode, methods: Sequence[str], title: str = "") -> Figure:
    """With a `title`, the picture stands alone: it also says what the colours and the truth are."""
    credits = {name: shown.credits[name] for name in methods}
    credits |= {scene.truth_name: shown.truth} if scene.truth_name else {}
    longest = max(
        p.column + len(p.text)
        for p in _wrapped(shown, WIDTH, scene.is_table)
        if p.token is not None
    )
    fitting = WIDTH // (max(NARROWEST, min(longest, WIDTH // 2 - MARGIN)) + MARGIN)
    across = 1 if scene.is_table else min(len(credits), fitting)
    across = 2 if (len(credits), across) == (4, 3) else across
    width = WIDTH // across
    depth = 2 if scene.is_table else 1
    placed = _wrapped(shown, width - MARGIN, scene.is_table)

    outcome = "" if shown.reward is None else f"  →  reward {shown.reward:g}"
    heading = textwrap.wrap(title, WIDTH)
    top = heading + textwrap.wrap(f"{shown.prompt[-600:]}{outcome}".strip(" →"), WIDTH)
    key = f"Blue is credit, and orange is blame. {scene.about_truth}" if title else ""
    bottom = textwrap.wrap(f"{shown.note} {key}".strip(), int(1.2 * WIDTH))
    height = depth * (placed[-1].line + 1) + 1.6
    has_curve = scene.has_curve and bool(shown.values)
    panels_end = len(top) + 0.4 + height * math.ceil(len(credits) / across)
    total = panels_end + CURVE * has_curve + 0.8 * len(bottom) + 0.2
    figure = Figure(figsize=(LETTER * (WIDTH + 2), LINE * total), facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-1, WIDTH + 1), ylim=(total, 0))
    axes.set_axis_off()

    def write(x: float, y: float, text: str, size: float = FONT_SIZE, **style: str) -> None:
        style = {"family": "DejaVu Sans Mono", "color": INK, "va": "center"} | style
        axes.text(x, y + 0.55, text, style, size=size, parse_math=False)

    def fill(x: float, y: float, letters: float, lines: float, colour: str) -> None:
        axes.add_patch(Rectangle((x, y + 0.05), letters, lines - 0.1, color=colour, lw=0))

    for line, text in enumerate(top):
        write(0, line, text, weight="bold" if line < len(heading) else "normal")
    for i, (name, credit) in enumerate(credits.items()):
        left = width * (i % across)
        first = len(top) + 0.3 + height * (i // across)
        scale = scene.scales[name]
        write(left, first, name[: int(1.2 * (width - 16))], 9, weight="bold", family="DejaVu Sans")
        right = left + width - MARGIN
        if any(credit):
            for step in range(-4, 5):
                fill(
                    right - 6.75 + 1.5 * step - 0.75, first + 0.1, 1.5, 0.85, credit_colour(step, 4)
                )
            write(right - 13.2, first, signed(-scale), 7)
            write(right - 0.3, first, signed(scale), 7, ha="right")
        else:
            write(right, first, "all zero", 8, color=GREY, ha="right")
        for token, column, line, text in placed:
            x = left + column
            y = first + 1.1 + depth * line
            if token is None:
                write(x, y, text, 7.5, color=GREY, style="italic")
                continue
            fill(x, y, max(0, len(text) - 0.1), depth, credit_colour(credit[token], scale))
            write(x, y, text)
            if scene.is_table:
                write(x + len(text) / 2, y + 0.85, signed(credit[token]), 8, ha="center")
    if has_curve:
        box = (0.07, 1 - (panels_end + CURVE - 1.2) / total, 0.9, (CURVE - 1.5) / total)
        _draw_values(figure.add_axes(box), shown)
    for line, text in enumerate(bottom):
        write(0, panels_end + CURVE * has_curve + 0.8 * line, text, 8.5, family="DejaVu Sans")
    return figure


def _draw_values(axes: Axes, shown: ShownEpisode) -> None:
    places = list(shown.tallies)
    values = [*(shown.values[at] for at in places), shown.values[-1] + shown.truth[-1]]
    for step, change in enumerate(np.diff(values)):
        colour = ORANGE if change < 0 else BLUE
        axes.plot(
            [step, step + 1],
            values[step : step + 2],
            "o-",
            color=colour,
            markersize=4,
            clip_on=False,
        )
    if all(0 <= value <= 1 for value in values):
        axes.set(ylim=(0, 1), yticks=[0, 0.5, 1])
        for step, at in enumerate(places):
            axes.vlines(step, *shown.intervals.get(at, (0, 1)), color=GREY, linewidth=1)
    steps = range(0, len(places), math.ceil(len(places) / 12))
    axes.set_xticks([step + 0.5 for step in steps], [f"step {step + 1}" for step in steps])
    axes.set_ylabel("value", size=9)
    axes.tick_params(labelsize=8, length=0)
    axes.spines[["top", "right"]].set_visible(False)
