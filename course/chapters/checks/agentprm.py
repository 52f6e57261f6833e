"""12 · AgentPRM: its checks, and the mistakes that get a hint."""

from dataclasses import replace
from typing import Any

import torch
from torch import tensor

from course.chapters.assembly import FromSource, Results
from course.chapters.exercise import noise, ragged_mask
from course.chapters.shared_cases import on_real_tokens, opinionated, written_batch
from course.chapters.sources import solved


def _in_turns() -> Any:
    """Chains, with each line break taken for the environment's."""
    batch = written_batch()
    is_break = batch.completion_ids == batch.tokenizer.encode("\n")[0]
    tool_mask = batch.completion_mask * ~is_break
    chapter = solved("why_agents_are_harder")
    return chapter.AgentBatch(**vars(batch), tool_mask=tool_mask, observations=[])


def _learning(kind: Any) -> Results:
    batch = _in_turns()
    method = kind(batch.model)
    opinionated(method.prm)
    unlabelled = replace(batch, rewards=torch.zeros_like(batch.rewards))
    found = {"The advantage": on_real_tokens(method(unlabelled), batch.tool_mask)}
    method.fit([batch, unlabelled], 2)
    return found | {"After `fit`, the score": method.scores(batch)[0]}


_SCORES = tensor([[0.5, 0.4, 0.8]]).requires_grad_()

EXERCISES = {
    "prm_loss": FromSource(
        [
            (_SCORES, tensor([1.0]), ragged_mask(3).long(), 0.5, 1.0),
            (noise(3, 5).requires_grad_(), noise(3), ragged_mask(5, 1, 3).long(), 0.8, 0.7),
        ],
        {
            "The targets carry a gradient. Detach the values that they are made from.": (
                ".detach()",
                "",
            ),
            "A score values the state after its turn. Shift the scores by one to make values.": (
                "F.pad(scores[:, :-1], (1, 0))",
                "scores",
            ),
            "The promise loss has a factor of a half.": (".sum() / 2", ".sum()"),
            "You count the step from a trajectory's last turn into its padding.": (
                "mask[:, 1:]",
                "mask[:, :-1]",
            ),
            "Multiply the progress loss by `beta`.": ("beta * progress", "progress"),
        },
    ),
    "AgentPRM": FromSource(
        _learning,
        {
            "A short trajectory's last column is padding. Find its own last turn.": (
                "scores.gather(1, mask.sum(dim=1, keepdim=True) - 1)",
                "scores[:, -1:]",
            ),
            "Subtract the mean of each group, and not that of the batch.": (
                "groups.mean(dim=1, keepdim=True)",
                "groups.mean()",
            ),
            "The gradients add up. Call `zero_grad` before each `backward`.": (
                "self.optimizer.zero_grad()",
                "pass",
            ),
            "Go through the batches `passes` times.": ("range(passes)", "range(1)"),
        },
    ),
}
