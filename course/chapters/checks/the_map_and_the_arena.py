"""14 · Which method, and when? Its checks, and the mistakes that get a hint."""

import torch
from torch import tensor

from course.chapters.assembly import FromSource
from course.chapters.exercise import noise, ragged_mask

_REFERENCE = tensor([[0.1, -0.8, 0.1]])

EXERCISES = {
    "agreement": FromSource(
        [
            (tensor([[0.0, 0, -3]]), _REFERENCE, ragged_mask(3)),
            (-torch.ones(1, 3), _REFERENCE, ragged_mask(3)),
            (noise(3, 5), noise(3, 5, seed=1), ragged_mask(5, 2, 3)),
        ],
        {
            "Subtract each completion's own mean first.": ("(values - means)", "values"),
            "A completion's mean must leave out its padding.": (
                "/ mask.sum(dim=1, keepdim=True)",
                "/ mask.shape[1]",
            ),
            "Broadcast advantages centre to zero, and you divide by it. Clamp the denominator.": (
                ".clamp(min=1e-6)",
                "",
            ),
        },
    ),
    "pooled_values": FromSource(
        [
            (tensor([[[1.0], [0]], [[1], [1]]]), tensor([0.0, 1]), 2),
            (noise(6, 4, 2), noise(6, seed=1), 3),
        ],
        {
            "There are K + 1 rewards now, the completion's own included.": ("(k + 1)", "k"),
            "The group shares its first state. Give that the mean over the group.": (
                "values[:, 0] = of_groups",
                "_ = of_groups",
            ),
            "The rows of a group are neighbours. Use `repeat_interleave`, and not `repeat`.": (
                "repeat_interleave",
                "repeat",
            ),
        },
    ),
}
