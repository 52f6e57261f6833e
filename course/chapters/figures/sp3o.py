"""09 · SP³O: its own figures and widgets."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from course.chapters.experiments.sp3o import Valued
from course.functional.sp3o import ANCHORS
from course.views.explorer import Explorer, choice
from course.views.figures import Line, Panel, plot
from course.views.sketches import curves
from course.views.style import Html

FURTHEST = 12  # Tokens between two positions.


def compare_critics(test: Valued, place_anchors: Callable[..., Tensor]) -> Explorer:
    anchors = place_anchors(test.mask, ANCHORS)
    lengths = test.episodes.lengths
    longest = lengths == lengths.mode().values.clamp(min=lengths.float().quantile(0.8).long())
    wrong, right = (
        (longest & (test.episodes.success == won)).nonzero()[:3, 0].tolist()
        for won in (False, True)
    )

    def draw(row: int) -> str:
        length = int(lengths[row])
        both = {name: values[row, :length] for name, values in test.values.items()}
        lines = both | {"true": test.true_values[row, :length]}
        marks = anchors[row].nonzero()[:, 0].tolist()
        return curves(range(length), lines, "position", "value", (-0.3, 1.3), marks)

    named = [(f"wrong {i}", row) for i, row in enumerate(wrong, start=1)]
    named += [(f"right {i}", row) for i, row in enumerate(right, start=1)]
    return Explorer(
        draw,
        "Both critics read the same held-out completion, and neither follows the truth's jumps in "
        "full. The dotted lines mark its anchors.",
        row=choice("Completion", named),
    )


def gradient_overlap(critic: Any, batch: Any) -> tuple[Tensor, Html]:
    """The mean cosine between two positions' gradients, for each distance from 1."""
    weights = [weight for weight in critic.parameters() if weight.requires_grad]
    lengths = batch.completion_mask.sum(dim=1)
    values = critic(batch)
    found = []
    for row in lengths.topk(4).indices:
        gradients = [
            torch.cat([g.flatten() for g in torch.autograd.grad(value, weights, retain_graph=True)])
            for value in values[row, : lengths[row]]
        ]
        unit = F.normalize(torch.stack(gradients))
        cosines = unit @ unit.T
        found.append([cosines.diagonal(gap).mean() for gap in range(1, FURTHEST + 1)])
    overlap = torch.tensor(found).mean(dim=0)
    line = Line("", range(1, FURTHEST + 1), overlap)
    return overlap, plot(
        Panel([line], "distance in tokens", "cosine of the gradients", ylim=(0, 1)),
        caption="Gradients overlap, but here the closest match is the same place in the next line, "
        "four tokens on. The paper finds a steady fall with distance. Means over four completions.",
        alt="The cosine is positive at all distances, with peaks at 4, 8 and 12 tokens.",
    )
