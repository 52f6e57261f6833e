"""01 · The policy gradient: its own figures and widgets."""

from collections.abc import Callable

import torch
from torch import Tensor

from course.views.explorer import Explorer, choice, slider
from course.views.sketches import bars


def one_update(score: Callable[[Tensor, int], Tensor]) -> Explorer:
    def draw(before: float, action: int, credit: float, rate: float) -> str:
        logits = torch.tensor([before, 1 - before]).log()
        after = (logits + rate * credit * score(logits, action)).softmax(dim=0).tolist()
        values = {"left, before": before, "left, after": after[0]}
        values |= {"right, before": 1 - before, "right, after": after[1]}
        return bars(values, 0, 1, "probability")

    return Explorer(
        draw,
        "Positive credit moves probability to the sampled action, and negative credit away. "
        "One step of gradient ascent on two logits.",
        before=slider("P(left)", 0.5, 0.05, 0.95, 0.05),
        action=choice("Sampled action", [("left", 0), ("right", 1)]),
        credit=slider("Credit", 2, -2, 2, 0.25),
        rate=slider("Learning rate", 0.2, 0, 1, 0.02),
    )
