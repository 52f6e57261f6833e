"""03 · The price of broadcasting: its own figures and widgets."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

from course.views.explorer import Explorer, stops
from course.views.sketches import WIDTH, segment, svg, text
from course.views.style import INK, PALETTE


def gradient_clouds(
    estimates_at: Callable[[int], tuple[Mapping[str, Tensor], Tensor]],
    signal_to_noise: Callable[[Tensor, Tensor], Tensor],
    horizons: Sequence[int],
) -> Explorer:
    """`estimates_at(horizon)` gives each estimator's samples, and the true gradient."""
    # Sampled beforehand, so that the slider never waits.
    prepared = {horizon: estimates_at(horizon) for horizon in horizons}

    def draw(horizon: int) -> str:
        estimates, true = prepared[horizon]
        points = {}
        for name, samples in estimates.items():
            along = samples @ true / true.square().sum()
            across = (samples - along[:, None] * true).norm(dim=1) / true.norm()
            sides = torch.arange(len(samples)) % 2 * 2 - 1
            title = f"{name}: signal to noise {float(signal_to_noise(samples, true)):.2f}"
            points[title] = torch.stack([along, across * sides], dim=1)
        return clouds(points, "along the true gradient", "distance from its line", reach=7)

    return Explorer(
        draw,
        "Only the broadcast cloud spreads as the horizon grows. Each dot is one batch's estimate, "
        "in units of the true gradient, which is the black dot. Dots are drawn above and below "
        "the line in turn.",
        horizon=stops("Horizon T", horizons, index=len(horizons) // 2),
    )


def clouds(points: Mapping[str, Tensor], xlabel: str, ylabel: str, reach: float) -> str:
    """Side-by-side scatter plots from -reach to reach, each with the point (1, 0) marked."""
    half, middle = 130, 160
    unit, shapes = half / reach, []
    for i, (title, cloud) in enumerate(points.items()):
        centre = (i + 0.5) * WIDTH / len(points) + 10
        shapes += [
            text(centre, 18, title, extra='font-weight="bold"'),
            segment(centre - half, middle, centre + half, middle),
            segment(centre, middle - half, centre, middle + half),
            text(centre, middle + half + 22, xlabel),
            text(-middle, centre - half - 22, ylabel, extra='transform="rotate(-90)"'),
            *(text(centre + s * half, middle + 15, f"{s * reach:g}") for s in (-1, 1)),
            text(centre - 5, middle - half + 10, f"{reach:g}", "end"),
        ]
        shapes += [
            f'<circle cx="{centre + x * unit:.0f}" cy="{middle - y * unit:.0f}" r="2.5" '
            f'fill="{PALETTE[i]}" opacity="0.5"/>'
            for x, y in cloud.clamp(-reach, reach).tolist()
        ]
        shapes.append(segment(centre, middle, centre + unit, middle, INK, 3))
        shapes.append(f'<circle cx="{centre + unit:.0f}" cy="{middle}" r="4.5"/>')
    alt = f"Scatter plots of gradient estimates around the true gradient. {'; '.join(points)}."
    return svg(shapes, middle + half + 32, alt)
