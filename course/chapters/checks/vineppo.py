"""07 · VinePPO: its checks, and the mistakes that get a hint."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, tensor

from course.chapters.assembly import FromSource, Results
from course.chapters.exercise import Fault, noise, ragged_mask
from course.chapters.shared_cases import written_batch
from course.chapters.sources import solved

PADDING_SIDE = "Pad the rollouts' prompts on the left, and mask the padding."
NO_PREFIX = "The verifier sees only the rollout. Grade the whole completion, with its prefix."
PAST_THE_LIMIT = "A rollout passes the length limit. Cut the prefix and the rollout together."


def _numbering(number_steps: Any) -> Results:
    pieces = ["a", "\n", ".\n", "\n\n", "<end>"]
    tokenizer = SimpleNamespace(decode=lambda ids: "".join(pieces[i] for i in ids))
    ids = tensor([[0, 1, 0, 2, 0, 4], [0, 3, 4, 1, 4, 4]])
    mask = ragged_mask(6, 3).long()
    batch = replace(written_batch(), completion_ids=ids, completion_mask=mask, tokenizer=tokenizer)
    return {"The result": number_steps(batch)}


class _Counter:
    """It writes the same token until a row holds 37, so a rollout shows what it was given."""

    device = torch.device("cpu")

    def __init__(self, tokenizer: Any) -> None:
        self.ids = tokenizer.encode("x=7")[0], tokenizer.eos_token_id
        self.size = len(tokenizer)

    def __call__(self, *_: Any, attention_mask: Tensor, **__: Any) -> Any:
        if not attention_mask[:, -1].all() or attention_mask[:, 0].all():
            raise Fault(PADDING_SIDE)
        tokens = torch.where(attention_mask.sum(dim=1) < 37, *self.ids)
        return SimpleNamespace(logits=99.0 * F.one_hot(tokens, self.size)[:, None], cache=self)


def _rolling_out(roll_out: Any) -> Results:
    batch = written_batch()

    def reward_fn(completions: list[str], answer: list[int], **_: Any) -> list[float]:
        lengths = [len(batch.tokenizer.encode(text)) for text in completions]
        if not any("\n" in text for text in completions):
            raise Fault(NO_PREFIX)
        if max(lengths) > batch.max_completion_length:
            raise Fault(PAST_THE_LIMIT)
        return [length + right / 10 for length, right in zip(lengths, answer, strict=True)]

    batch = replace(batch, model=_Counter(batch.tokenizer), reward_fn=reward_fn)
    step_ids = solved("vineppo").number_steps(batch)
    name = "With a stand-in model and verifier, the reward"
    return {name: roll_out(batch, step_ids, 2)}


_STEPS = tensor([[0, 0, 1, 2, 2], [0, 0, 0, 0, 0], [0, 1, 1, 0, 0]])
_CASES = [
    (tensor([[[1.0, 0], [0, 0]]]), tensor([0.0]), tensor([[0, 0, 1]]), ragged_mask(3).long()),
    (noise(3, 3, 4), noise(3), _STEPS, ragged_mask(5, 1, 3).long()),
]

EXERCISES = {
    "number_steps": FromSource(
        _numbering,
        {
            "A line break belongs to the step that it ends. Count the breaks strictly before.": (
                "breaks.cumsum(dim=1) - breaks",
                "breaks.cumsum(dim=1)",
            ),
            "A break may be only part of a token. Look for it with `in`.": (
                '" in batch',
                '" == batch',
            ),
            "Return 0 on the padding.": (" * batch.completion_mask", ""),
        },
    ),
    "vine_advantages": FromSource(
        _CASES,
        {
            "Each step gets the reward minus its value. Take the change across the step.": (
                "td_errors(rewards, values, step_mask)",
                "rewards[:, None] - values",
            ),
            "A short completion's last step is followed by padding, and not by its reward.": (
                "<= last_steps",
                "<= last_steps + 9",
            ),
            "The last step is left out. Steps count from 0, so its own number is real too.": (
                "<= last_steps",
                "< last_steps",
            ),
            "A value is the mean of the rollouts' rewards, and not their sum.": (".mean(", ".sum("),
            "Return 0 on the padding.": ("step_ids) * mask", "step_ids)"),
        },
    ),
    "roll_out": FromSource(
        _rolling_out,
        {
            PADDING_SIDE: ('"left"', '"right"'),
            NO_PREFIX: ("torch.cat([prefix, new[real]])", "new[real]"),
            PAST_THE_LIMIT: ("[:limit]", ""),
            "Every rollout starts from the bare prompt. Join its prefix to that.": (
                "torch.cat([prompt, prefix])",
                "prompt",
            ),
            "The prompt's own padding is now treated as text. Take only its real tokens.": (
                "[batch.prompt_mask[row].bool()]",
                "",
            ),
            "Each rollout must be graded against the problem of its own row.": (
                "batch.problems[row] for",
                "batch.problems[0] for",
            ),
        },
    ),
}
