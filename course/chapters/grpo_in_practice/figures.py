"""The chapter's widget. It takes its mathematics from the functions that it is handed."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from course.views.explorer import Explorer, choice, slider
from course.views.sketches import bars


def push_per_token(
    advantages: Mapping[str, Callable[[Tensor], Tensor]],
    averages: Mapping[str, Callable[[Tensor, Tensor], Tensor]],
) -> Explorer:
    """Four replies: right or wrong, and short or long."""
    short = 20

    def draw(advantage: str, average: str, long: int) -> str:
        lengths = torch.tensor([short, long, short, long])
        mask = torch.arange(100) < lengths[:, None]
        credit = advantages[advantage](torch.tensor([[1.0, 1.0, 0.0, 0.0]]))[0]
        logprobs = torch.zeros(mask.shape, requires_grad=True)
        [push] = torch.autograd.grad(averages[average](logprobs * credit[:, None], mask), logprobs)
        kinds = ["short and right", "long and right", "short and wrong", "long and wrong"]
        values = dict(zip(kinds, (100 * push[:, 0]).tolist(), strict=True))
        return bars(values, -1.2, 1.2, "gradient on each token's log-probability, times 100")

    return Explorer(
        draw,
        "With the sequence average, a long wrong reply is pushed down less for each token. "
        f"Short replies have {short} tokens.",
        advantage=choice("Advantage", list(advantages)),
        average=choice("Average", list(averages)),
        long=slider("Tokens in a long reply", 80, short, 100, 5),
    )
