"""05 · GRPO in practice: its checks, and the mistakes that get a hint."""

from dataclasses import replace
from typing import Any

from course.chapters.assembly import FromSource, Results
from course.chapters.exercise import ragged_mask
from course.chapters.shared_cases import advantages_of, on_real_tokens, written_batch


def _near_the_limit(dapo_advantages: Any) -> Results:
    """Each group now has one completion at the limit, one in the buffer and two short ones."""
    mask = ragged_mask(*[25, 22, 12, 16] * 3)[:, :25].long()
    batch = replace(written_batch(), completion_mask=mask, max_completion_length=25)
    return {"The result": on_real_tokens(dapo_advantages(batch), mask)}


_MASKS = [ragged_mask(2, 1).long(), ragged_mask(5, 1, 3).long()]

EXERCISES = {
    "rloo_advantages": FromSource(
        advantages_of,
        {
            "Your baseline includes the completion's own reward. Leave that one out.": (
                "others_total / (batch.num_generations - 1)",
                "rewards.mean(dim=1, keepdim=True)",
            ),
            "You divided the others' total by G, but there are only G - 1 of them.": (
                "(batch.num_generations - 1)",
                "batch.num_generations",
            ),
            "That is the baseline. Subtract it from the reward.": (
                "rewards - baselines",
                "baselines",
            ),
        },
    ),
    "token_weights": FromSource(
        [(mask, kind, 8) for mask in _MASKS for kind in ("sequence", "token", "constant")],
        {
            "Under the sequence aggregation, divide by the number of completions too.": (
                "(count * mask.sum(dim=1, keepdim=True))",
                "mask.sum(dim=1, keepdim=True)",
            ),
            "You divided by every position, padding included. Divide by the real tokens.": (
                "mask / mask.sum()",
                "mask / mask.numel()",
            ),
            "The constant is the length limit, and not the width of this batch.": (
                "(count * max_length)",
                "mask.numel()",
            ),
        },
    ),
    "dapo_advantages": FromSource(
        _near_the_limit,
        {
            "The penalty is missing. Add it to the rewards before you standardise.": (
                "(batch.rewards + penalties)",
                "batch.rewards",
            ),
            "Short completions are getting a bonus. The penalty is never above zero.": (
                "clamp(-1, 0)",
                "clamp(min=-1)",
            ),
            "The penalty's sign is reversed. It is already negative, so add it.": (
                "rewards + penalties",
                "rewards - penalties",
            ),
            "A completion that has reached the limit still counts. Give it 0.": (
                " * (lengths < limit)",
                "",
            ),
        },
    ),
}
