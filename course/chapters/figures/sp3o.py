"""09 · SP³O: its own figures and widgets."""

from collections.abc import Callable

import torch
from torch import Tensor

from course.views.explorer import Explorer, choice, stops, switch
from course.views.sketches import curves

# From all near the start, through the paper's, to all near the end. Each is a share of the
# completion.
PLACINGS = [
    *((0.0, 0.05, 0.1), (0.05, 0.15, 0.25), (0.1, 0.3, 0.5), (0.1, 0.5, 0.9), (0.3, 0.6, 0.9)),
    *((0.45, 0.5, 0.55), (0.5, 0.7, 0.9), (0.7, 0.8, 0.9), (0.85, 0.9, 0.95)),
]


def drag_the_anchors(
    features: Tensor,
    rewards: Tensor,
    true_values: Tensor,
    anchor_positions: Callable[[int, Tensor], Tensor],
) -> Explorer:
    """Refit a linear head on `features`, (completions, time, width), at the chosen positions.

    `true_values` covers the first few completions, which are drawn and left out of the fit.
    """
    length, held_out = features.shape[1], torch.arange(len(rewards)) < len(true_values)
    inputs = torch.cat([features, torch.ones_like(features[..., :1])], dim=2).double()
    # Least squares needs only these sums, one for each position.
    squares = torch.einsum("rti,rtj->tij", inputs[~held_out], inputs[~held_out])
    products = torch.einsum("rti,r->ti", inputs[~held_out], rewards[~held_out].double())

    def fitted(positions: Tensor) -> Tensor:
        ridge = 0.01 * len(rewards) * torch.eye(inputs.shape[2])
        head = torch.linalg.solve(squares[positions].mean(0) + ridge, products[positions].mean(0))
        return (inputs[held_out] @ head).float()

    dense = fitted(torch.arange(length))

    def draw(anchors: tuple[float, ...], tail: bool, row: int) -> str:
        ratios = torch.tensor(anchors, dtype=torch.float64)
        positions = anchor_positions(length, ratios).long()
        if tail:
            positions = torch.cat([positions, torch.tensor([round(0.95 * (length - 1))])]).unique()
        sparse, true = fitted(positions), true_values
        errors = [float((values - true).square().mean()) for values in (sparse, dense)]
        lines = {"anchors": sparse[row], "true": true[row], "dense": dense[row]}
        words = "Squared error on other completions: {:.3f} with anchors, {:.3f} dense.".format(
            *errors
        )
        chart = curves(range(length), lines, "position", "value", (-0.5, 1.5), positions.tolist())
        return f"<div>{words}</div>{chart}"

    return Explorer(
        draw,
        "Nothing holds the critic to the truth away from its anchors. "
        "The dotted lines mark them. Only the value head is refitted, by least squares.",
        anchors=stops("Anchors", [(", ".join(map(str, at)), at) for at in PLACINGS], 4),
        tail=switch("Tail anchor", False),
        row=choice("Reply", [(str(i + 1), i) for i in range(min(4, len(true_values)))]),
    )
