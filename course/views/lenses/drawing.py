"""The lens as a still picture: for a paper, and for wherever scripts do not run."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from course.views.lenses.scenes import Reply, Scene
from course.views.style import GREY, INK, credit_colour, signed

WIDTH = 96  # In letters, of a font whose letters are all as wide.
FONT_SIZE = 10
LETTER, LINE = 0.602 * FONT_SIZE / 72, 0.25  # Inches.
MARGIN = 3
NARROWEST = 26


class _Placed(NamedTuple):
    token: int
    column: int
    line: int
    text: str


def _wrapped(reply: Reply, width: int, is_table: bool) -> list[_Placed]:
    """An agent's turns follow each other on a line, without the world's words between."""
    placed, column, line = [], 0, 0
    for token, piece in enumerate(reply.pieces):
        text = piece.replace("\n", "↵").replace("\t", " ") or "▫"
        text = f"{text.strip():^7}" if is_table else text[:width]
        column += token in reply.seen and column > 0
        if column + len(text) > width:
            column, line = 0, line + 1
        placed.append(_Placed(token, column, line, text))
        column += len(text)
        if "\n" in piece:
            column, line = 0, line + 1
    return placed


def draw(
    scene: Scene,
    reply: Reply,
    methods: Sequence[str],
    scales: Mapping[str, float],
    heading: str = "",
) -> Figure:
    credits = {name: reply.credits[name] for name in methods} | {scene.truth_name: reply.truth}
    longest = max(p.column + len(p.text) for p in _wrapped(reply, WIDTH, scene.is_table))
    fitting = WIDTH // (max(NARROWEST, min(longest, WIDTH // 2 - MARGIN)) + MARGIN)
    across = 1 if scene.is_table else min(len(credits), fitting)
    across = 2 if (len(credits), across) == (4, 3) else across
    width, depth = WIDTH // across, 2 if scene.is_table else 1
    placed = _wrapped(reply, width - MARGIN, scene.is_table)
    top = textwrap.wrap(f"{heading}{reply.prompt}  →  reward {reply.reward:g}".strip(" →"), WIDTH)
    height = depth * (placed[-1].line + 1) + 1.5
    total = len(top) + 0.4 + height * -(-len(credits) // across)

    figure = Figure(figsize=(LETTER * (WIDTH + 2), LINE * total), facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-1, WIDTH + 1), ylim=(total, 0))
    axes.set_axis_off()

    def write(x: float, y: float, text: str, size: float = FONT_SIZE, **style: str) -> None:
        style = {"family": "DejaVu Sans Mono", "color": INK, "va": "center"} | style
        axes.text(x, y + 0.55, text, style, size=size, parse_math=False)

    for line, text in enumerate(top):
        write(0, line, text)
    for i, (name, credit) in enumerate(credits.items()):
        left, first = width * (i % across), len(top) + 0.3 + height * (i // across)
        write(left, first, name[: width - 2], 9, weight="bold", family="DejaVu Sans")
        if len(name) < width - 10:
            write(left + width - MARGIN, first, f"±{scales[name]:.2f}", 8, color=GREY, ha="right")
        for token, column, line, text in placed:
            x, y = left + column, first + 1 + depth * line
            fill = credit_colour(credit[token], scales[name])
            axes.add_patch(
                Rectangle((x, y + 0.05), len(text) - 0.15, depth - 0.1, color=fill, lw=0)
            )
            write(x, y, text)
            if scene.is_table:
                write(x + len(text) / 2, y + 0.85, signed(credit[token]), 8, ha="center")
    return figure
