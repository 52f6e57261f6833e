"""08 · RREDCoT: its checks, and the mistakes that get a hint."""

from typing import Any

from torch import tensor

from course.chapters.assembly import FromSource, Results
from course.chapters.exercise import noise, ragged_mask
from course.chapters.shared_cases import written_batch
from course.chapters.sources import solved


def _scoring(reference_potentials: Any) -> Results:
    batch = written_batch()
    step_ids = solved("vineppo").number_steps(batch)
    return {
        f"By the {score}, the potential": reference_potentials(batch, step_ids, score)
        for score in ("product", "mean")
    }


_STEPS = tensor([[0, 0, 1, 2, 2], [0, 1, 1, 1, 0], [0, 1, 1, 0, 0], [0, 0, 0, 1, 2]])
_POTENTIALS = tensor([[0.6, 0.9, 0.2], [0.03, 0.8, 7], [0.5, 0.7, 7], [0.4, 0.6, 0.3]])
_CASES = [
    (
        tensor([[0.5, 0.8, 0.1]]),
        tensor([0.0]),
        tensor([-1.0]),
        tensor([[0, 1, 2]]),
        ragged_mask(3).long(),
    ),
    (  # The second row's changes cancel, and the third's have the other sign.
        _POTENTIALS,
        tensor([0.0, 0, 1, 1]),
        tensor([-0.5, -1, -0.7, 1.5]),
        _STEPS,
        ragged_mask(5, 4, 3, 5).long(),
    ),
]

EXERCISES = {
    "reference_potentials": FromSource(
        _scoring,
        {
            "Pad the contexts on the left, so that each rest follows its context at once.": (
                'contexts, "left"',
                'contexts, "right"',
            ),
            "The product counts the padding. Mask the log-probabilities before you add them.": (
                "(logprobs * rest_mask).sum",
                "logprobs.sum",
            ),
            "The mean counts the padding. Divide by each rest's own number of tokens.": (
                "/ rest_mask.sum(dim=1)",
                "/ rest_mask.shape[1]",
            ),
            "That is the geometric mean. Take the exponential first, and then the mean.": (
                "(logprobs.exp() * rest_mask).sum(dim=1) / rest_mask.sum(dim=1)",
                "((logprobs * rest_mask).sum(dim=1) / rest_mask.sum(dim=1)).exp()",
            ),
        },
    ),
    "share_out": FromSource(
        _CASES,
        {
            "Changes that nearly cancel give huge shares. Fall back on shares by length.": (
                "cancels | is_reversed",
                "is_reversed",
            ),
            "Where the total and the advantage differ in sign, fall back on shares by length.": (
                "cancels | is_reversed",
                "cancels",
            ),
            "Each token gets its step's whole share. Multiply by n / n_j, as in equation (5).": (
                " * size / lengths.clamp(min=1)",
                "",
            ),
            "The shares are right, but the completion's advantage is missing.": (
                "advantages[:, None] * shares",
                "shares",
            ),
            "Return 0 on the padding.": ("step_ids) * mask", "step_ids)"),
        },
    ),
    "merge_lines": FromSource(
        [(tensor([2, 0.25, 0.5, 1.5, 1]), 3), (noise(9).abs(), 4), (tensor([1.0, 2]), 5)],
        {
            "You merge the highest total. Begin where the model was sure.": ("min(", "max("),
            "A merged segment's entropy is the sum of both parts'.": (
                "totals[left] += totals.pop",
                "totals.pop",
            ),
            "Choose by the total of both neighbours, and not by one of them.": (
                "totals[i] + totals[i + 1]",
                "totals[i]",
            ),
        },
    ),
}
