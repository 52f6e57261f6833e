"""Sample many endings of a batch's replies at once, as a tree.

Every ending copies its reply up to its prefix and then samples. All advance through the same
position together, and those that have written the same tokens so far share one row of the cache.
So no common prefix is read twice, and no row is padded to the length of another.
"""

from collections.abc import Collection
from typing import Any

import torch
from jaxtyping import Int
from torch import Tensor

from course.episodes import Episodes, RowIds, TokenIds
from course.plumbing.processes import add_up, my_chunks
from course.policies.decoders import SmallQwenDecoder, small_decoder
from course.policies.prefixes import Prefixes
from course.policies.sampler import draw, read_once, rows_at_once, write_compiled


@torch.no_grad()
def sample_endings(
    model: Any,
    episodes: Episodes,
    prefixes: Prefixes,
    end_ids: Collection[int],
    seed: int,
    max_new_tokens: int | None = None,
) -> tuple[TokenIds, RowIds]:
    """One whole reply for each prefix, the prefix included, and its length."""
    assert episodes.prompt_ids is not None
    limit = episodes.max_tokens
    # Drawn beforehand, so that a reply does not depend on how the prefixes are chunked.
    draws = torch.rand(len(prefixes), limit, generator=torch.Generator().manual_seed(seed))
    stops = (prefixes.positions + (max_new_tokens or limit)).clamp(max=limit)
    replies = torch.zeros(draws.shape, dtype=torch.long)
    replies[:, : episodes.tokens.shape[1]] = (episodes.tokens * episodes.mask)[prefixes.rows]
    if small := small_decoder(model):
        return _one_by_one(
            small, episodes, torch.tensor([*end_ids]), prefixes, replies, stops, draws
        )

    # Endings that start together finish together, which keeps each chunk's rows busy.
    order = prefixes.positions.argsort(stable=True)
    grown, lengths = torch.zeros_like(replies), torch.zeros_like(stops)
    for chunk in my_chunks(order, rows_at_once(model, episodes.prompt_ids.shape[1] + limit)):
        tree = (prefixes.select(chunk), replies[chunk], stops[chunk], draws[chunk])
        grown[chunk], lengths[chunk] = _grow(model, episodes, torch.tensor([*end_ids]), *tree)
    add_up(grown, lengths)
    return grown * (torch.arange(limit) < lengths[:, None]), lengths


def _one_by_one(
    model: SmallQwenDecoder,
    episodes: Episodes,
    ends: Tensor,
    prefixes: Prefixes,
    replies: TokenIds,
    stops: RowIds,
    draws: Tensor,
) -> tuple[TokenIds, RowIds]:
    """For a tiny model, the compiled sampler is quicker than the tree."""
    assert episodes.prompt_ids is not None and episodes.prompt_mask is not None
    shown = zip(episodes.prompt_ids, episodes.prompt_mask, strict=True)
    prompts, written = [ids[mask].tolist() for ids, mask in shown], episodes.tokens.tolist()
    starts, columns = prefixes.positions, torch.arange(replies.shape[1])
    pairs = zip(prefixes.rows.tolist(), starts.tolist(), strict=True)
    begun = [prompts[row] + written[row][:start] for row, start in pairs]
    draws = draws.gather(1, (columns + starts[:, None]) % len(columns))
    tokens, mask, *_ = write_compiled(model, begun, stops - starts, draws, ends)
    is_new = columns >= starts[:, None]
    moved = tokens.gather(1, (columns - starts[:, None]).clamp(min=0))
    return torch.where(is_new, moved, replies), starts + mask.sum(dim=1)


def _grow(
    model: Any,
    episodes: Episodes,
    ends: Tensor,
    prefixes: Prefixes,
    replies: TokenIds,
    stops: RowIds,
    draws: Tensor,
) -> tuple[TokenIds, RowIds]:
    assert episodes.prompt_ids is not None and episodes.prompt_mask is not None
    device, first = model.device, int(prefixes.positions.min())
    prompt_width = episodes.prompt_ids.shape[1]
    trunks = torch.cat([episodes.prompt_ids[prefixes.rows], replies[:, :first]], dim=1)
    seen = torch.cat([episodes.prompt_mask[prefixes.rows], torch.ones_like(replies).bool()], dim=1)
    # `nodes` gives the row of the cache that each unfinished ending is on.
    decoder, logits, nodes = read_once(model, trunks, seen[:, : trunks.shape[1]], seen.shape[1])
    seen = seen.new_zeros(len(logits), seen.shape[1]).index_copy(0, nodes, seen).to(device)
    going, vocabulary = torch.arange(len(prefixes)), logits.shape[1]

    for t in range(first, replies.shape[1]):
        is_free = prefixes.positions[going] <= t
        free = going[is_free]
        replies[free, t] = draw(logits.softmax(dim=1)[nodes[is_free]], draws[free, t]).cpu()
        stops[free[torch.isin(replies[free, t], ends)]] = t + 1
        unfinished = stops[going] > t + 1
        going, nodes = going[unfinished], nodes[unfinished]
        if not len(going):
            break
        children, nodes = (nodes * vocabulary + replies[going, t]).unique(return_inverse=True)
        seats = _seats(children // vocabulary)
        children, nodes = children[seats.argsort()].to(device), seats[nodes]
        parents, tokens = children // vocabulary, children % vocabulary
        decoder.keep(parents)
        seen = seen[parents]
        logits = decoder.feed(tokens[:, None], seen[:, : prompt_width + t + 1])
    return replies, stops


def _seats(parents: Int[Tensor, " children"]) -> Int[Tensor, " children"]:
    """A row for each child, given in order of parent. The first takes over its parent's row."""
    inherits = (parents.diff(prepend=parents.new_tensor([-1])) > 0) & (parents < len(parents))
    vacant = torch.ones_like(inherits).index_fill(0, parents[inherits], False)
    return parents.masked_scatter(~inherits, vacant.nonzero()[:, 0])
