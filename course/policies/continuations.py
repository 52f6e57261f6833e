"""Score given text as if it followed a prefix of a reply. Nothing is generated."""

from collections.abc import Sequence
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from course.episodes import Episodes, RowIds, TokenIds
from course.errors import CourseError
from course.plumbing.processes import add_up, my_share
from course.policies.prefixes import Prefixes
from course.policies.reader import model_inputs
from course.policies.sampler import cache_room, pad_rows, read_once, rows_at_once

# Small chunks of similar length waste little on padding.
MOST_TOKENS_AT_ONCE = 2048


def sees_whole_past(config: Any) -> bool:
    """False if a layer has a window, which counts hidden tokens, or a state, which keeps them."""
    if kinds := getattr(config, "layer_types", None):
        return set(kinds) == {"full_attention"}
    return config.model_type in ("llama", "gpt2")


@torch.no_grad()
def score_continuations(
    model: Any, episodes: Episodes, prefixes: Prefixes, continuations: Sequence[Sequence[int]]
) -> Float[Tensor, "prefixes time"]:
    """Log-probabilities, with zeros on the padding.

    A reply is read once, and each continuation sees that cache with the rest of the reply hidden.
    Where hiding is not the same as leaving out, each prefix is read afresh.
    """
    assert episodes.prompt_ids is not None and episodes.prompt_mask is not None
    if len(continuations) != len(prefixes) or not all(continuations) or not continuations:
        raise CourseError("Give one continuation for each prefix, with at least one token in each.")
    targets, real = pad_rows(continuations, "right")
    ids = torch.cat([episodes.prompt_ids, episodes.tokens * episodes.mask], dim=1)
    seen = torch.cat([episodes.prompt_mask, torch.ones_like(episodes.mask)], dim=1)
    # The prefix's last token is fed again, since its output predicts the first target.
    lasts = episodes.prompt_ids.shape[1] + prefixes.positions - 1
    inputs = torch.cat([ids[prefixes.rows, lasts, None], targets[:, :-1]], dim=1)

    logprobs, device = torch.zeros(targets.shape), model.device
    for chunk in my_share(_chunks(model, real.sum(dim=1), ids.shape[1])):
        rows, new = prefixes.rows[chunk], int(real[chunk].sum(dim=1).max())
        width = int(lasts[chunk].max()) + 1
        visible = seen[rows, :width] & (torch.arange(width) < lasts[chunk, None])
        if sees_whole_past(model.config):
            decoder, _, places = read_once(
                model, ids[rows, :width], seen[rows, :width], width + new
            )
            decoder.keep(places.to(device))
            mask = torch.cat([visible, visible.new_ones(len(chunk), new)], dim=1)
            logits = decoder.read(inputs[chunk, :new].to(device), mask.to(device))
        else:
            own = zip(ids[rows, :width], visible, inputs[chunk, 0], strict=True)
            contexts = pad_rows(
                [[*row[kept].tolist(), int(last)] for row, kept, last in own], "left"
            )
            whole = model_inputs(*contexts, targets[chunk, :new], device)
            logits = model(**whole, use_cache=False, logits_to_keep=new).logits.float()
        options = logits.log_softmax(dim=2)
        logprobs[chunk, :new] = options.gather(2, targets[chunk, :new, None].to(device))[
            ..., 0
        ].cpu()
    add_up(logprobs)
    return logprobs * real


@torch.no_grad()
def score_replies(
    model: Any, prompts: Sequence[Sequence[int]], owners: RowIds, replies: TokenIds
) -> Float[Tensor, "replies time"]:
    """Log-probabilities of short replies, each to the prompt that `owners` names, all at once."""
    ids, seen = pad_rows(prompts, "left")
    decoder, first, places = read_once(model, ids, seen, ids.shape[1] + replies.shape[1])
    mask = torch.cat([seen[owners], torch.ones_like(replies[:, 1:]).bool()], dim=1)
    rows, replies, mask = (part.to(model.device) for part in (places[owners], replies, mask))
    decoder.keep(rows)
    logits = torch.cat([first[rows, None], decoder.read(replies[:, :-1], mask)], dim=1)
    return logits.log_softmax(dim=2).gather(2, replies[:, :, None])[:, :, 0].cpu()


def _chunks(model: Any, lengths: Tensor, width: int) -> list[Tensor]:
    """Longest first, with as many in each chunk as the limits on logits and cache allow."""
    waiting, chunks = lengths.argsort(descending=True, stable=True), []
    tokens = min(
        MOST_TOKENS_AT_ONCE, int(cache_room(model.device) // (8 * model.config.vocab_size))
    )
    while len(waiting):
        longest = int(lengths[waiting[0]])
        size = max(1, min(tokens // longest, rows_at_once(model, width + longest)))
        chunks.append(waiting[:size])
        waiting = waiting[size:]
    return chunks
