"""00 · Start here: its own figures and widgets."""

import torch

from course.views.explorer import Explorer, slider
from course.views.strips import credit_strip


def slider_test() -> Explorer:
    def draw(value: float) -> str:
        return credit_strip(["hello"], {"credit": torch.tensor([value])})

    caption = "Blue is credit and orange is blame. The cell should follow the slider."
    return Explorer(draw, caption, value=slider("Credit", 0.5, -1, 1, 0.25))
