"""Lay texts out as tensors for a transformer, and read them in passes that fit in memory."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from jaxtyping import Bool, Int
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint

from course.episodes import Episodes, RowIds


def pad_rows(
    rows: Sequence[Sequence[int]], side: str
) -> tuple[Int[Tensor, "rows width"], Bool[Tensor, "rows width"]]:
    """Stack rows of unequal length, padding on the "left" or the "right", and mark real tokens."""
    tensors = [torch.tensor(row, dtype=torch.long) for row in rows]
    ids = pad_sequence(tensors, batch_first=True, padding_value=-1, padding_side=side)
    return ids.clamp(min=0), ids >= 0


def unpadded(ids: Tensor, mask: Tensor) -> list[list[int]]:
    return [row[real].tolist() for row, real in zip(ids.numpy(), mask.numpy(), strict=True)]


def positions_of(mask: Bool[Tensor, "rows seen"]) -> Int[Tensor, "rows seen"]:
    """Count real tokens only, so that padding on the left shifts nothing."""
    return (mask.cumsum(dim=1) - 1).clamp(min=0)


def model_inputs(
    prompt_ids: Tensor, prompt_mask: Tensor, tokens: Tensor, device: torch.device
) -> dict[str, Tensor]:
    """Arguments for a forward pass whose last outputs stand just before each of `tokens`."""
    inputs = {"input_ids": torch.cat([prompt_ids, tokens[:, :-1]], dim=1)}
    # Padding on the right is never looked at, so only the prompt's needs a mask.
    if not prompt_mask.all():
        mask = torch.cat([prompt_mask, torch.ones_like(tokens[:, :-1]).bool()], dim=1)
        inputs |= {"attention_mask": mask.long(), "position_ids": positions_of(mask)}
    return {name: value.to(device) for name, value in inputs.items()}


def distinct_rows(episodes: Episodes) -> tuple[RowIds, RowIds]:
    """The first of each set of rows with equal prompt and completion, and each row's place in
    those.
    """
    assert episodes.prompt_ids is not None and episodes.prompt_mask is not None
    prompts = episodes.prompt_ids.where(episodes.prompt_mask, -1)
    texts = torch.cat([prompts, episodes.tokens.where(episodes.mask, -1)], dim=1).numpy()
    seen: dict[bytes, int] = {}
    firsts = [seen.setdefault(text.tobytes(), row) for row, text in enumerate(texts)]
    return torch.tensor(firsts).unique(return_inverse=True)


def read_in_passes(
    read: Callable[[Episodes], Tensor], episodes: Episodes, most: int, redo: bool = True
) -> Tensor:
    """`read(episodes)`, at most `most` rows at a time.

    A gradient would keep every pass in memory. With `redo`, each is dropped, and is done again
    when the backward pass reaches it.
    """
    if len(episodes) <= most:
        return read(episodes)
    if redo and torch.is_grad_enabled():
        read = partial(checkpoint, read, use_reentrant=False)
    pieces = torch.arange(len(episodes)).split(most)
    return torch.cat([read(episodes.select(rows)) for rows in pieces])


def chosen_logprobs(logits: Tensor, tokens: Tensor) -> Tensor:
    """Each token's log-probability under its logits, on the CPU."""
    logprobs = logits.float().log_softmax(dim=-1)
    return logprobs.gather(-1, tokens.to(logits.device)[..., None])[..., 0].cpu()
