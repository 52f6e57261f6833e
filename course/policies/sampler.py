"""Batched sampling from a language model's own distribution.

There is no temperature, top-k or penalty, whatever the model's generation defaults say: the
policy gradient is right only when sampling and scoring use the same probabilities.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from jaxtyping import Bool, Int
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from course.episodes import PerToken, RowIds, TokenIds, TokenMask
from course.errors import CourseError, require_whole
from course.plumbing.limits import MOST_TOKENS, require_room
from course.plumbing.processes import add_up, my_chunks
from course.policies.decoders import Decoder, Logits, SmallQwenDecoder, make_decoder, small_decoder
from course.policies.footprint import Footprint
from course.policies.hardware import WORKING_MEMORY, working_bytes

# Rows are sampled in chunks whose cache and logits hold at most this many float32 numbers: 1 GB,
# or half of a CPU's working memory. The limit grows with that.
CACHE_LIMIT = 250_000_000
MOST_ROWS_AT_ONCE = 512
Written = tuple[TokenIds, TokenMask, PerToken, PerToken]  # With log-probabilities and entropies.


@dataclass(frozen=True, eq=False)
class Samples:
    tokens: TokenIds
    mask: TokenMask  # Built from lengths, as the padding may share the end token's id.
    logprobs: PerToken
    entropies: PerToken
    truncated: Bool[Tensor, " rows"]


def pad_rows(
    rows: Sequence[Sequence[int]], side: str
) -> tuple[Int[Tensor, "rows width"], Bool[Tensor, "rows width"]]:
    """Stack rows of unequal length, padding on the "left" or the "right", and mark real tokens."""
    tensors = [torch.tensor(row, dtype=torch.long) for row in rows]
    ids = pad_sequence(tensors, batch_first=True, padding_value=-1, padding_side=side)
    return ids.clamp(min=0), ids >= 0


def rows_at_once(model: Any, capacity: int) -> int:
    """How many rows of `capacity` tokens fit under the limit on the cache."""
    return rows_that_fit(Footprint.of(model.config, model.dtype), model.device, capacity)


def cache_room(device: torch.device) -> float:
    """`CACHE_LIMIT` in bytes, on this device."""
    return 4 * CACHE_LIMIT * working_bytes(device) / (1e9 * WORKING_MEMORY["cpu"])


def rows_that_fit(footprint: Footprint, device: torch.device, capacity: int) -> int:
    rows = int(cache_room(device) // footprint.sampling_bytes(capacity))
    return max(1, min(MOST_ROWS_AT_ONCE, rows))


def read_once(
    model: Any, ids: Int[Tensor, "rows width"], seen: Bool[Tensor, "rows width"], capacity: int
) -> tuple[Decoder, Logits, RowIds]:
    """A decoder that has read each distinct row, its predictions, and each row's place in it."""
    distinct, places = torch.where(seen, ids, -1).unique(dim=0, return_inverse=True)
    distinct, decoder = distinct.to(model.device), make_decoder(model, capacity, len(ids))
    return decoder, decoder.feed(distinct.clamp(min=0), distinct >= 0), places


@torch.no_grad()
def sample(
    model: Any,
    prompts: Sequence[Sequence[int]],
    max_tokens: int,
    end_ids: Collection[int],
    seed: int,
) -> Samples:
    """Continue each prompt up to and including its first end token, or for `max_tokens`."""
    require_whole("max_tokens", max_tokens, 1, MOST_TOKENS)
    if not prompts or not all(prompts):
        raise CourseError("Sampling needs at least one prompt, and at least one token in each.")
    require_room(len(prompts), max_tokens)
    shape = (len(prompts), max_tokens)
    # Drawn beforehand, so that a row's tokens do not depend on how the rows are chunked.
    draws = torch.rand(shape, generator=torch.Generator().manual_seed(seed))
    ends = torch.tensor(list(end_ids))
    if small := small_decoder(model):
        limits = torch.full((len(prompts),), max_tokens)
        found = write_compiled(small, prompts, limits, draws, ends)
    else:
        found = _write_in_batches(model, prompts, draws, ends)
    tokens, mask, logprobs, entropies = (x[:, : int(found[1].sum(dim=1).max())] for x in found)
    truncated = ~(torch.isin(tokens, ends) & mask).any(dim=1)
    return Samples(tokens, mask, logprobs, entropies, truncated)


def write_compiled(
    model: SmallQwenDecoder,
    prompts: Sequence[Sequence[int]],
    limits: RowIds,
    draws: Tensor,
    ends: Tensor,
) -> Written:
    from course.policies.compiled import write  # numba takes half a second to import.

    ids, lengths = (
        np.zeros((len(prompts), max(map(len, prompts))), int),
        np.zeros(len(prompts), int),
    )
    for row, prompt in enumerate(prompts):
        ids[row, : len(prompt)], lengths[row] = prompt, len(prompt)
    if not 0 <= ids.min() <= ids.max() < len(model.embedding):  # Compiled code checks no index.
        raise CourseError("A prompt holds a token that is not in this model's vocabulary.")
    # In this order, rows that begin alike are neighbours.
    order = torch.tensor(sorted(range(len(prompts)), key=lambda row: list(prompts[row])))
    tokens, (logprobs, entropies) = torch.zeros(draws.shape).long(), torch.zeros(2, *draws.shape)
    for rows in my_chunks(order, MOST_ROWS_AT_ONCE):  # Ctrl+C is heard between chunks.
        given = (np.asarray(x)[rows.numpy()] for x in (ids, lengths, limits, draws))
        try:
            found = map(torch.from_numpy, write(model.arrays, *given, ends.numpy()))
        except SystemError as error:  # numba wraps whatever a signal's handler raised in these.
            raise _first_cause(error) from None
        tokens[rows], logprobs[rows], entropies[rows] = found
        tokens[rows] += 1  # So that 0 means no token, in any process.
    add_up(tokens, logprobs, entropies)
    return (tokens - 1).clamp(min=0), tokens > 0, logprobs, entropies


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.__cause__) if error.__cause__ else error


def _write_in_batches(
    model: Any, prompts: Sequence[Sequence[int]], draws: Tensor, ends: Tensor
) -> Written:
    tokens, (logprobs, entropies) = torch.zeros(draws.shape).long(), torch.zeros(2, *draws.shape)
    mask, max_tokens = torch.zeros(draws.shape, dtype=torch.bool), draws.shape[1]
    capacity = max(map(len, prompts)) + max_tokens
    for rows in my_chunks(torch.arange(len(prompts)), rows_at_once(model, capacity)):
        ids, seen = pad_rows([prompts[row] for row in rows.tolist()], "left")
        decoder, logits, copies = read_once(model, ids, seen, capacity)  # A group shares a prompt.
        logits = logits[copies]
        decoder.keep(copies.to(model.device))
        seen = torch.cat([seen, seen.new_ones(len(rows), max_tokens)], dim=1).to(model.device)

        for t in range(max_tokens):
            options = logits.log_softmax(dim=1)
            chances = options.exp()
            drawn = draw(chances, draws[rows, t])
            token = drawn.cpu()
            tokens[rows, t], mask[rows, t] = token, True
            logprobs[rows, t] = options.gather(1, drawn[:, None])[:, 0].cpu()
            entropies[rows, t] = torch.special.entr(chances).sum(dim=1).cpu()
            going = ~torch.isin(token, ends)
            if t + 1 == max_tokens or not going.any():
                break
            if not going.all():
                kept = going.nonzero()[:, 0].to(model.device)
                decoder.keep(kept)
                rows, token, seen = rows[going], token[going], seen[kept]
            logits = decoder.feed(token[:, None].to(model.device), seen[:, : ids.shape[1] + t + 1])

    add_up(tokens, mask, logprobs, entropies)
    return tokens, mask, logprobs, entropies


def draw(chances: Tensor, uniform: Tensor) -> Int[Tensor, " rows"]:
    """Invert each row's cumulative distribution at a uniform draw."""
    cumulative = chances.cumsum(dim=1)
    target = uniform.to(chances.device)[:, None] * cumulative[:, -1:]
    return torch.searchsorted(cumulative, target, right=True)[:, 0].clamp(max=chances.shape[1] - 1)
