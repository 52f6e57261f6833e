"""13 · DelTA: its own figures and widgets."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from course.credit.context import Context
from course.credit.episode_level.grpo import GRPO
from course.credit.functions import Batch, batch_of
from course.episodes import Episodes
from course.functional.delta import discriminate
from course.policies.language import LanguagePolicy
from course.policies.loading import load_language_policy
from course.tasks.arithmetic import ArithmeticChains
from course.truth.gradients import token_gradients
from course.views.explorer import Explorer, choice
from course.views.figures import Line, Panel, plot
from course.views.sketches import WIDTH, segment, svg, text
from course.views.strips import credit_strip
from course.views.style import BLUE, INK, ORANGE, Html, signed

HEIGHT, MARGIN = 290, 60
JITTER = 4  # Pixels. Many tokens have almost the same proxy.
APART = 30  # Pixels. Tokens nearer than this share one label.
_SIGNS = torch.tensor([1.0, -1.0])  # The advantages of a right and a wrong completion.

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


def as_batch(task: ArithmeticChains, policy: LanguagePolicy, episodes: Episodes) -> Batch:
    return batch_of(episodes, Context(task, policy))


def changes_after_a_step(pair: Episodes, others: Episodes, learning_rate: float) -> Tensor:
    """How far each log-probability of `others` moves, when a fresh policy learns from the pair."""
    policy = load_language_policy()
    before = policy.logprobs(others).detach()
    (pair.broadcast(_SIGNS) * policy.logprobs(pair)).sum().backward()
    torch.optim.SGD(policy.trainable().values(), learning_rate, maximize=True).step()
    return policy.logprobs(others).detach() - before


def predict_the_changes(
    task: ArithmeticChains, policy: LanguagePolicy, pair: Episodes, problems: int
) -> tuple[list[float], Html]:
    """With the relative error of the prediction, for a small step and for a large one."""
    others = policy.play(task, task.problems(problems, 0, "held_out"), 1, seed=0)
    direction = pair.broadcast(_SIGNS)[pair.mask] @ token_gradients(policy, pair)
    slopes = token_gradients(policy, others) @ direction
    panels = []
    errors = []
    for learning_rate in (0.01, 10.0):
        predicted = learning_rate * slopes
        measured = changes_after_a_step(pair, others, learning_rate)[others.mask]
        errors.append(float((predicted - measured).norm() / measured.norm()))
        ends = [float(predicted.min()), float(predicted.max())]
        lines = [Line("", predicted, measured, joined=False), Line("", ends, ends, dashed=True)]
        title = f"learning rate {learning_rate:g}"
        panels.append(Panel(lines, "predicted change", "measured change", title))
    return errors, plot(
        *panels,
        caption=f"For a small step the prediction is off by {errors[0]:.1%}, and for one a "
        f"thousand times as large by {errors[1]:.0%}. Each dot is the log-probability of one token "
        "that was not in the batch.",
        alt="Left: the dots lie on the diagonal. Right: most stay near it, but the token that "
        "falls furthest falls nearly twice as far as predicted.",
    )


def gradient_plane(
    task: ArithmeticChains,
    policy: LanguagePolicy,
    episodes: Episodes,
    token_proxies: Callable[[Batch, str], Tensor],
    reweight: Callable[[Tensor, Tensor], Tensor],
) -> Explorer:
    context = Context(task, policy)
    texts = policy.token_texts(task, episodes)
    advantages = GRPO().credit(episodes, context)[episodes.mask]
    true = context.truth(episodes).advantages[episodes.mask]
    owners = episodes.mask.nonzero()[:, 0]
    found = {}
    for name in ("second", "first"):
        proxies = token_proxies(batch_of(episodes, context), name)[episodes.mask]
        centroids = discriminate(proxies, advantages).centroids
        extra = reweight(proxies, advantages) - advantages
        found[name] = _Plane(proxies, advantages, centroids), centroids, extra

    def draw(row: int, proxy: str) -> str:
        plane, centroids, extra = found[proxy]
        own = (owners == row).nonzero()[:, 0]
        shapes = plane.shapes + plane.labels(own, texts[row])
        marks = zip(plane.place(centroids).tolist(), "+−", (BLUE, ORANGE), strict=True)
        for (x, y), sign, colour in marks:
            shapes.append(_circle(x, y, 8, INK, colour))
            shapes.append(text(x, y + 5, sign, extra='fill="white" font-weight="bold"'))
        strips = {"added by DelTA": extra[own], "true advantage": true[own]}
        alt = "Most tokens lie at the origin. The uncertain ones form a few clusters further out."
        return (
            svg(shapes, HEIGHT, alt)
            + f"<div>This completion's advantage under GRPO: {signed(float(advantages[own[0]]))}."
            + f"</div>{credit_strip(texts[row], strips, 0.4)}"
        )

    sided = owners[advantages != 0].unique().tolist() or [0]
    distinct = {(int(episodes.group_ids[r]), *texts[r]): r for r in sided}.values()
    options = [(f"{r + 1}, {'right' if episodes.success[r] else 'wrong'}", r) for r in distinct]
    return Explorer(
        draw,
        "A token gains weight when it lies nearer to its own side's centroid than to the other's. "
        "Each dot is one token's proxy, shaken a little so that the dots do not hide each other. "
        "The chosen completion's tokens are ringed, unless they lie at the origin.",
        row=choice("Completion", options),
        proxy=choice("Proxy", list(found)),
    )
