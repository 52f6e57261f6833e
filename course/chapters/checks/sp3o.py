"""09 · SP³O: its checks, and the mistakes that get a hint."""

from typing import Any

import torch
from torch import tensor

from course.chapters.assembly import FromSource, Results
from course.chapters.exercise import noise, ragged_mask
from course.chapters.shared_cases import on_real_tokens, opinionated, written_batch


def _learning(kind: Any) -> Results:
    batch = written_batch()
    method = kind(warm_up=1)
    method.values(batch)
    opinionated(method.critic)
    found = {}
    for when in ("During the warm-up", "After the warm-up"):
        found[f"{when}, the advantage"] = on_real_tokens(method(batch), batch.completion_mask)
        found[f"{when}, the value loss"] = method.value_loss(batch)
        method.warm_up = 0
    return found


_THREE = (0.3, 0.6, 0.9)

EXERCISES = {
    "shape_grades": FromSource(
        [
            (tensor([[0.6, 0.4]]), tensor([[0.8, 0.0]]), ragged_mask(2)),
            (noise(3, 5), noise(3, 5, seed=1), ragged_mask(5, 1, 3)),
        ],
        {
            "You count the step from a row's last token into its padding.": (
                "mask[:, 1:]",
                "mask[:, :-1]",
            ),
            "Divide by the true jumps' squares, and not by the critic's.": (
                "/ true_jumps.square()",
                "/ jumps.square()",
            ),
            "That is the plain squared error. Take each row's mean error out first.": (
                "(errors - row_means)",
                "errors",
            ),
            "A row's mean error must leave out its padding.": (
                "/ mask.sum(dim=1, keepdim=True)",
                "/ mask.shape[1]",
            ),
        },
    ),
    "place_anchors": FromSource(
        [
            (torch.ones(1, 16).long(), _THREE),
            (ragged_mask(1, 2, 3, 6, 11, 26).long(), _THREE),
            (ragged_mask(9, 4).long(), (0.1, 0.5)),
        ],
        {
            "The fraction is of T − 1, which is the last position.": (
                "(last * last.new",
                "((last + 1) * last.new",
            ),
            "Round to the nearest position. `.long()` alone rounds down.": (".round()", ""),
            "No anchor may fall on the last token of a longer row. Lower it to T − 2.": (
                "(last - 1).clamp(min=0)",
                "last",
            ),
        },
    ),
    "SP3O": FromSource(
        _learning,
        {
            "During the warm-up every advantage is 0.": ("self.warm_up > 0", "False"),
            "During the warm-up every real position is an anchor.": ("self.warm_up <= 0", "True"),
            "After the warm-up, only the anchors count in the loss.": (
                "self.warm_up <= 0",
                "False",
            ),
            "Average within each completion first, and then over the completions.": (
                "by_row.mean()",
                "(errors * anchors).sum() / anchors.sum()",
            ),
        },
    ),
}
