"""13 · DelTA: its own figures and widgets."""

from collections.abc import Callable, Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from course.episodes import Episodes
from course.views.explorer import Explorer, choice, slider
from course.views.sketches import WIDTH, segment, svg, text
from course.views.strips import credit_strip
from course.views.style import BLUE, INK, ORANGE, signed

HEIGHT, MARGIN = 290, 60
JITTER = 4  # Pixels. Many tokens have almost the same proxy.
APART = 30  # Pixels. Tokens nearer than this share one label.
MAX_REFINEMENTS = 3

_KEY = [
    text(WIDTH / 2, HEIGHT - 8, "along the line from the negative centroid to the positive →"),
    text(-HEIGHT / 2, 14, "widest other direction", extra='transform="rotate(-90)"'),
    text(MARGIN, 16, "● positive side", "start", f'fill="{BLUE}"'),
    text(MARGIN + 115, 16, "○ negative side", "start", f'fill="{ORANGE}"'),
    text(MARGIN + 235, 16, "⊕ ⊖ centroids", "start"),
]


def _circle(x: float, y: float, radius: int, stroke: str, fill: str, opacity: float = 1) -> str:
    style = f'stroke="{stroke}" fill="{fill}" opacity="{opacity}"'
    return f'<circle cx="{x:.0f}" cy="{y:.0f}" r="{radius}" {style}/>'


class _Plane:
    """One kind of proxy, projected on the line between its centroids and on one other."""

    def __init__(self, proxies: Tensor, advantages: Tensor, centroids: Tensor) -> None:
        across = F.normalize(centroids[0] - centroids[1], dim=0)
        rest = proxies - (proxies @ across)[:, None] * across
        self.axes = torch.stack([across, torch.linalg.svd(rest, full_matrices=False).Vh[0]], dim=1)
        self.low, self.high = (proxies @ self.axes).aminmax(dim=0)
        shake = torch.randn(len(proxies), 2, generator=torch.Generator().manual_seed(0))
        self.points, self.origin = self.place(proxies), self.place(0 * proxies[0])
        x, y = self.origin.tolist()
        self.shapes = [
            *_KEY,
            segment(MARGIN, y, WIDTH - MARGIN, y, "#cccccc"),
            segment(x, MARGIN, x, HEIGHT - MARGIN, "#cccccc"),
        ]
        shaken = (self.points + JITTER * shake).tolist()
        for (x, y), advantage in zip(shaken, advantages.tolist(), strict=True):
            if advantage:
                stroke, fill = (BLUE, BLUE) if advantage > 0 else (ORANGE, "none")
                self.shapes.append(_circle(x, y, 3, stroke, fill, 0.55))

    def place(self, vectors: Tensor) -> Tensor:
        shares = (vectors @ self.axes - self.low) / (self.high - self.low).clamp(min=1e-6)
        return MARGIN + shares * (torch.tensor([WIDTH, HEIGHT]) - 2 * MARGIN)

    def labels(self, own: Tensor, words: Sequence[str]) -> list[str]:
        """Name a completion's tokens, apart from the crowd at the origin."""
        named: dict[int, list[str]] = {}
        for token, word in zip(own.tolist(), words, strict=True):
            point = self.points[token]
            if (point - self.origin).norm() > APART:
                near = (other for other in named if (self.points[other] - point).norm() < APART)
                named.setdefault(next(near, token), []).append(word.replace("\n", "↵"))
        shapes = []
        for token, names in named.items():
            x, y = self.points[token].tolist()
            shapes += [_circle(x, y, 11, INK, "none"), text(x, y - 15, ", ".join(names[:3]))]
        return shapes


def gradient_plane(
    episodes: Episodes,
    texts: Sequence[list[str]],
    proxies: Mapping[str, Tensor],
    advantages: Tensor,
    true_credit: Tensor,
    refine: Callable[[Tensor, int], tuple[Tensor, Tensor]],
) -> Explorer:
    """`refine(proxies, K)` gives both centroids and the weights. Tensors list real tokens only."""
    counts = range(MAX_REFINEMENTS + 1)
    found = {(name, k): refine(vectors, k) for name, vectors in proxies.items() for k in counts}
    planes = {name: _Plane(v, advantages, found[name, 1][0]) for name, v in proxies.items()}
    owners = episodes.mask.nonzero()[:, 0]

    def draw(refinements: int, row: int, proxy: str) -> str:
        (centroids, weights), plane = found[proxy, refinements], planes[proxy]
        own = (owners == row).nonzero()[:, 0]
        shapes = plane.shapes + plane.labels(own, texts[row])
        marks = zip(plane.place(centroids).tolist(), "+−", (BLUE, ORANGE), strict=True)
        for (x, y), sign, colour in marks:
            shapes.append(_circle(x, y, 8, INK, colour))
            shapes.append(text(x, y + 5, sign, extra='fill="white" font-weight="bold"'))
        strips = {"weight − 1": weights[own] - 1, "true credit": true_credit[own]}
        cosine = float(F.cosine_similarity(centroids[0], centroids[1], dim=0))
        alt = "Most tokens lie at the origin. The uncertain ones form a few clusters further out."
        return (
            svg(shapes, HEIGHT, alt)
            + f"<div>Cosine between the centroids: {signed(cosine)}. "
            + f"This completion's advantage: {signed(float(advantages[own[0]]))}.</div>"
            + credit_strip(texts[row], strips, 0.4)
        )

    sided = owners[advantages != 0].unique().tolist() or [0]
    options = [(f"{r + 1}, {'right' if episodes.success[r] else 'wrong'}", r) for r in sided]
    return Explorer(
        draw,
        "A token gains weight when it lies nearer to its own side's centroid than to the other's. "
        "Each dot is one token's proxy, shaken a little so that the dots do not hide each other. "
        "The chosen completion's tokens are ringed, unless they lie at the origin.",
        refinements=slider("Refinements K", 1, 0, MAX_REFINEMENTS),
        row=choice("Reply", options),
        proxy=choice("Proxy", list(proxies)),
    )
