"""08 · RREDCoT: its own figures and widgets."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from course.credit import Context
from course.episodes import Episodes
from course.views.explorer import Explorer, choice, slider
from course.views.strips import credit_strip


def merge_the_segments(
    context: Context, group: Episodes, method: Any, merge_pieces: Callable[[Tensor, int], Tensor]
) -> Explorer:
    """The completions of `group` have equally many lines, too few for `method` to merge."""
    assert group.entropies is not None
    pieces = group.step_lengths.shape[1] - 1
    by_line = {
        "entropy": group.step_totals(group.entropies),
        "RREDCoT": group.step_totals(method.credit(group, context)) / group.step_lengths,
        "true credit": group.step_totals(context.truth(group).advantages),
    }

    def draw(target: int, row: int) -> str:
        sizes = [*merge_pieces(by_line["entropy"][row, :pieces], target).long().tolist(), 1]
        spans = torch.arange(1, pieces + 2).split(sizes)[:-1]
        names = [f"{span[0]}–{span[-1]}" if len(span) > 1 else f"{span[0]}" for span in spans]
        rows = {
            name: torch.stack([part.sum() for part in values[row].split(sizes)])
            for name, values in by_line.items()
        }
        return credit_strip([*names, "answer"], rows, 1, heading="lines")

    return Explorer(
        draw,
        "Sure lines merge first, at little cost. Once a good line and a bad one share a segment, "
        "their credits cancel.",
        target=slider("Segments of reasoning", 4, 1, pieces),
        row=choice("Reply", [(str(i + 1), i) for i in range(len(group))], 1),
    )
