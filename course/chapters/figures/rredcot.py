"""08 · RREDCoT: its own figures and widgets."""

from collections.abc import Callable

import torch
from torch import Tensor

from course.credit.context import Context
from course.credit.functions import as_method
from course.episodes import Episodes
from course.policies.language import LanguagePolicy
from course.tasks.arithmetic import ArithmeticChains
from course.views.explorer import Explorer, choice, slider
from course.views.strips import credit_strip


def merge_the_segments(
    task: ArithmeticChains,
    policy: LanguagePolicy,
    group: Episodes,
    advantages: Callable[..., Tensor],
    merge_lines: Callable[[Tensor, int], Tensor],
) -> Explorer:
    """The completions of `group` have equally many lines."""
    assert group.entropies is not None
    context = Context(task, policy)
    count = group.step_lengths.shape[1] - 1  # The answer's line stays alone.
    credit = as_method(advantages).credit(group, context)
    by_line = {
        "entropy": group.step_totals(group.entropies),
        "share of the advantage": group.step_totals(credit) / group.lengths[:, None],
        "true advantage": group.step_totals(context.truth(group).advantages),
    }

    def draw(target: int, row: int) -> str:
        sizes = [*merge_lines(by_line["entropy"][row, :count], target).long().tolist(), 1]
        spans = torch.arange(1, count + 2).split(sizes)[:-1]
        names = [f"{span[0]}–{span[-1]}" if len(span) > 1 else f"{span[0]}" for span in spans]
        rows = {
            name: torch.stack([part.sum() for part in values[row].split(sizes)])
            for name, values in by_line.items()
        }
        return credit_strip([*names, "answer"], rows, 1, heading="lines")

    return Explorer(
        draw,
        "Sure lines merge first, at little cost. Once a good line and a bad one share a segment, "
        "their shares cancel.",
        target=slider("Segments", 3, 1, count),
        row=choice("Completion", [(str(i + 1), i) for i in range(len(group))]),
    )
