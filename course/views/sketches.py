"""Charts written straight as SVG, since a widget cannot wait for Matplotlib on every move."""

from collections.abc import Mapping, Sequence
from html import escape

import torch
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from course.views.style import BLUE, GREY, INK, ORANGE, PALETTE, image

WIDTH = 680
_DASHES = ("7 4", "none", "2 3")  # These tell lines apart without colour.


def svg(shapes: list[str], height: int, alt: str) -> str:
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
        f'font-family="sans-serif" font-size="13" fill="{INK}">'
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>'
    )
    return image(f"{opening}{''.join(shapes)}</svg>".encode(), "image/svg+xml", alt, WIDTH)


def text(x: float, y: float, words: str, anchor: str = "middle", extra: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" {extra}>{escape(words)}</text>'


def segment(x1: float, y1: float, x2: float, y2: float, colour: str = GREY, width: int = 1) -> str:
    return (
        f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{colour}" stroke-width="{width}"/>'
    )


def bars(
    values: Mapping[str, float],
    low: float,
    high: float,
    axis_label: str,
    label_width: int = 270,
    decimals: int = 3,
) -> str:
    """Horizontal bars on a fixed scale, each with its number."""
    left, right, bottom = label_width, WIDTH - 15, 28 * len(values) + 8

    def place(value: float) -> float:
        return left + (right - left) * (min(max(value, low), high) - low) / (high - low)

    shapes = [segment(place(0), 4, place(0), bottom), segment(left, bottom, right, bottom)]
    for i, (label, value) in enumerate(values.items()):
        start, end = sorted([place(0), place(value)])
        shapes += [
            text(left - 65, 28 * i + 23, label, "end"),
            text(left - 10, 28 * i + 23, f"{value:.{decimals}f}", "end", 'font-weight="bold"'),
            f'<rect x="{start:.1f}" y="{28 * i + 9}" width="{end - start:.1f}" height="19" '
            f'fill="{BLUE if value > 0 else ORANGE}"/>',
        ]
    shapes += [text(place(tick), bottom + 15, f"{tick:g}") for tick in sorted({low, 0, high})]
    shapes.append(text((left + right) / 2, bottom + 33, axis_label))
    alt = f"Bars of {axis_label}. " + "; ".join(f"{k}: {v:.{decimals}f}" for k, v in values.items())
    return svg(shapes, bottom + 42, alt)


def whiskers(
    values: Mapping[str, tuple[float, float, float]],
    axis_label: str,
    shown: Sequence[float] = (0, 1),
) -> str:
    """A dot for each (value, low, high), on its interval, over an axis that includes `shown`."""
    ends = [*shown, *(end for found in values.values() for end in found)]
    low, high, left, bottom = min(ends), max(ends), 310, 21 * len(values) + 8

    def place(value: float) -> float:
        return left + (WIDTH - 25 - left) * (value - low) / (high - low)

    ticks = [t for t in MaxNLocator(5).tick_values(low, high) if low <= t <= high]
    shapes = [segment(place(t), 4, place(t), bottom, "#dddddd" if t else INK) for t in ticks]
    shapes += [text(place(t), bottom + 15, f"{t:g}".replace("-", "−")) for t in ticks]
    for i, (label, (value, least, most)) in enumerate(values.items()):
        y, number = 21 * i + 15, f"{value:z.2f}".replace("-", "−")
        shapes += [
            text(left - 65, y + 4, label, "end"),
            text(left - 15, y + 4, number, "end", 'font-weight="bold"'),
            segment(place(least), y, place(most), y, BLUE, 2),
            f'<circle cx="{place(value):.1f}" cy="{y}" r="4" fill="{BLUE}"/>',
        ]
    shapes.append(text((left + WIDTH) / 2, bottom + 33, axis_label))
    alt = f"{axis_label}. " + "; ".join(f"{k}: {v[0]:.2f}" for k, v in values.items())
    return svg(shapes, bottom + 42, alt)


def curves(
    x: Sequence[float],
    lines: Mapping[str, Tensor],
    xlabel: str,
    ylabel: str,
    ylim: tuple[float, float],
    marks: Sequence[float] = (),
) -> str:
    """Up to three lines on fixed axes, with a dotted upright at each of `marks`."""
    left, right, top, bottom = 60, WIDTH - 150, 12, 232

    def across(value: float) -> float:
        return left + (right - left) * (value - x[0]) / (x[-1] - x[0])

    def up(value: float) -> float:
        return bottom - (bottom - top) * (value - ylim[0]) / (ylim[1] - ylim[0])

    shapes = [
        f'<clipPath id="axes"><rect x="{left}" y="{top}" width="{right - left}" '
        f'height="{bottom - top + 2}"/></clipPath>',
        text((left + right) / 2, bottom + 36, xlabel),
        text(-(top + bottom) / 2, 16, ylabel, extra='transform="rotate(-90)"'),
        *(text(across(tick), bottom + 17, f"{tick:g}") for tick in x[:: max(1, len(x) // 5)]),
    ]
    for tick in torch.linspace(*ylim, 5).tolist():
        shapes.append(segment(left, up(tick), right, up(tick), "#dddddd"))
        shapes.append(text(left - 6, up(tick) + 4, f"{tick:g}", "end"))
    for mark in marks:
        place = f"M{across(mark):.1f} {top}V{bottom}"
        shapes.append(f'<path d="{place}" stroke="{INK}" stroke-dasharray="2 3"/>')
    for i, (label, values) in enumerate(lines.items()):
        pen = (
            f'fill="none" stroke="{PALETTE[i]}" stroke-width="2.2" stroke-dasharray="{_DASHES[i]}"'
        )
        points = zip(x, values.tolist(), strict=True)
        path = " ".join(f"{across(a):.1f},{up(b):.1f}" for a, b in points)
        shapes += [
            f'<polyline points="{path}" {pen} clip-path="url(#axes)"/>',
            f'<path d="M{right + 12} {top + 14 + 22 * i}h28" {pen}/>',
            text(right + 46, top + 18 + 22 * i, label, "start"),
        ]
    ends = "; ".join(f"{k} from {v[0]:.2f} to {v[-1]:.2f}" for k, v in lines.items())
    return svg(shapes, bottom + 46, f"Lines of {ylabel} against {xlabel}: {ends}.")
