"""13 · DelTA: its checks, and the mistakes that get a hint."""

from typing import Any

import torch
from torch import Tensor, tensor

from course.chapters.assembly import FromSource, Results
from course.chapters.exercise import noise
from course.chapters.shared_cases import written_batch


def _standing_in(token_proxies: Any) -> Results:
    batch = written_batch()
    found = {f"The {name} proxy": token_proxies(batch, name) for name in ("first", "second")}
    for name, proxies in found.items():
        if isinstance(proxies, Tensor) and proxies.shape[:-1] == batch.completion_mask.shape:
            found[name] = proxies * batch.completion_mask[:, :, None]
    return found


_TOY = tensor([[1.0, 0], [1, 0], [0, 1], [1, 0], [1, 0], [0, -1]])
_SIDES = tensor([1.0, 1, 1, -1, -1, -1])
_MIXED = tensor([1.5, 1.5, 1.5, 0.4, 0.4, 0, 0, -0.5, -0.5, -0.5, -2, -2])

EXERCISES = {
    "token_proxies": FromSource(
        _standing_in,
        {
            "The batch holds log-probabilities. The first proxy needs 1 − p.": (
                "batch.logprobs.exp()",
                "batch.logprobs",
            ),
            "The second proxy is the token's row minus the mean row under p.": (
                " - probabilities @ head.weight",
                "",
            ),
        },
    ),
    "token_margins": FromSource(
        [
            (_TOY, _SIDES, torch.ones(6)),
            (noise(12, 3), _MIXED, noise(12, seed=1).sigmoid()),
            (noise(2, 3), tensor([1.0, 0]), torch.ones(2)),
        ],
        {
            "On the negative side, the token's own centroid is the negative one.": (
                "advantages.sign()",
                "advantages.sign().abs()",
            ),
            "Weight each centroid by the scores too.": (" * scores", ""),
            "Weight each centroid by the advantages' sizes too.": (" * advantages.abs()", ""),
            "An empty side divides by zero. Clamp its total weight.": (".clamp(min=1e-8)", ""),
        },
    ),
    "reweight": FromSource(
        [(_TOY, _SIDES), (noise(12, 3), _MIXED), (noise(2, 3), torch.zeros(2))],
        {
            "The refinement is missing. Find the margins again, with the first scores.": (
                "(refined /",
                "(margins /",
            ),
            "A token with no advantage scores 0, and still counts in the mean weight.": (
                " * (advantages != 0)",
                "",
            ),
            "Rescale the weights to a mean of 1.": (" / weights.mean()", ""),
            "Take the standard deviation with `correction=0`.": ("correction=0", ""),
        },
    ),
}
