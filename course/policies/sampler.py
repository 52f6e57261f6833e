"""Sample from a language model's own distribution, and score given text under it.

There is no top-k, top-p or penalty, whatever the model's generation defaults say: the policy
gradient is right only when sampling and scoring use the same probabilities.
"""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from course.episodes import Episodes, PerToken, RowIds, TokenIds, TokenMask
from course.errors import CourseError, require_whole
from course.plumbing.limits import MAX_TOKENS, require_room
from course.plumbing.processes import add_up, my_chunks, my_share
from course.policies.batches import chosen_logprobs, model_inputs, pad_rows, unpadded
from course.policies.decoding import SamplingJob, decode_from_a_tree, decode_in_batches
from course.policies.footprint import Footprint
from course.policies.prefixes import Prefixes
from course.policies.shared_cache import SharedCache
from course.policies.tiny import before_last_mlp, is_tiny, last_hidden_states, write_tiny
from course.policies.token_tree import TokenTree, sees_whole_past, share_out
from course.policies.weights import is_already_packed, packed_weights

# Every row attends over the whole tree, so a larger one makes each token dearer.
TREE_BRANCHES = {"cpu": 768, "mps": 4096, "cuda": 8192}
MIN_ROWS_ON_A_TREE = 32  # With fewer, plain batches are larger, and so quicker.
MIN_TOKENS_TO_PACK = 256  # Packing the weights takes about as long as reading so many.


@dataclass(frozen=True, eq=False)
class Samples:
    tokens: TokenIds
    mask: TokenMask  # Built from lengths, as the padding may share the end token's id.
    logprobs: PerToken
    entropies: PerToken
    truncated: Bool[Tensor, " rows"]


@torch.no_grad()
def continue_prompts(
    model: Any,
    prompts: Sequence[Sequence[int]],
    limits: RowIds,
    draws: PerToken,
    end_ids: Collection[int],
    temperature: float = 1.0,
) -> Samples:
    """Each prompt, up to and including its first end token, or for its limit of tokens."""
    tokens = torch.zeros(draws.shape, dtype=torch.long)
    logprobs, entropies = torch.zeros(2, *draws.shape)
    lengths = torch.zeros_like(limits)
    order = torch.tensor(sorted(range(len(prompts)), key=lambda row: list(prompts[row])))
    for rows in my_chunks(order, len(order)):
        own = [prompts[row] for row in rows.tolist()]
        outputs = (part[rows] for part in (tokens, logprobs, entropies, lengths))
        job = SamplingJob(own, limits[rows], draws[rows], list(end_ids), temperature, *outputs)
        _carry_out(model, job)
        tokens[rows] = job.tokens
        logprobs[rows] = job.logprobs
        entropies[rows] = job.entropies
        lengths[rows] = job.lengths
    add_up(tokens, logprobs, entropies, lengths)
    width = int(lengths.max())
    mask = torch.arange(width) < lengths[:, None]
    has_ended = (torch.isin(tokens[:, :width], torch.tensor(list(end_ids))) & mask).any(dim=1)
    return Samples(tokens[:, :width], mask, logprobs[:, :width], entropies[:, :width], ~has_ended)


def _carry_out(model: Any, job: SamplingJob) -> None:
    if is_tiny(model):
        return write_tiny(model, job)
    branches = TREE_BRANCHES.get(model.device.type, TREE_BRANCHES["cuda"])
    trees = share_out(job.prompts, branches)
    lengths = torch.tensor([len(prompt) for prompt in job.prompts])
    can_share = lengths.min() > 1 and _reads_trees(model, int((lengths + job.limits).max()))
    shares_enough = len(trees) == 1 or len(lengths) >= MIN_ROWS_ON_A_TREE * len(trees)
    with _quickest(model, int(job.limits.sum())):
        if not (can_share and shares_enough):
            return decode_in_batches(model, job)
        while trees:
            put_off = [row for rows in trees for row in decode_from_a_tree(model, job, rows)]
            again = share_out([job.text(row) for row in put_off], branches) if put_off else []
            trees = [[put_off[i] for i in share] for share in again]
    return None


def _reads_trees(model: Any, length: int) -> bool:
    return model._supports_attention_backend and sees_whole_past(model.config, length)


def _quickest(model: Any, tokens: int) -> AbstractContextManager:
    is_worth_it = tokens >= MIN_TOKENS_TO_PACK or is_already_packed(model)
    return packed_weights(model) if is_worth_it else nullcontext()


def sample(
    model: Any,
    prompts: Sequence[Sequence[int]],
    max_tokens: int,
    end_ids: Collection[int],
    seed: int,
    temperature: float = 1.0,
) -> Samples:
    require_whole("max_tokens", max_tokens, 1, MAX_TOKENS)
    if not prompts or not all(prompts):
        raise CourseError("Sampling needs at least one prompt, and at least one token in each.")
    require_room(len(prompts), max_tokens)
    draws = torch.rand(len(prompts), max_tokens, generator=torch.Generator().manual_seed(seed))
    limits = torch.full((len(prompts),), max_tokens)
    return continue_prompts(model, prompts, limits, draws, end_ids, temperature)


def sample_rollouts(
    model: Any,
    episodes: Episodes,
    prefixes: Prefixes,
    end_ids: Collection[int],
    seed: int,
    max_new_tokens: int | None = None,
    temperature: float = 1.0,
) -> list[list[int]]:
    """One whole completion for each prefix, the prefix included."""
    limit = episodes.max_tokens
    starts = prefixes.positions
    draws = torch.rand(len(prefixes), limit, generator=torch.Generator().manual_seed(seed))
    draws = draws.gather(
        1, (torch.arange(limit) + starts[:, None]) % limit
    )  # One for each position.
    limits = (limit - starts).clamp(max=max_new_tokens or limit)
    texts = prefixes.texts(episodes)
    new = continue_prompts(model, texts, limits, draws, end_ids, temperature)
    parts = zip(texts, starts.tolist(), unpadded(new.tokens, new.mask), strict=True)
    return [text[len(text) - start :] + more for text, start, more in parts]


@torch.no_grad()
def score_continuations(
    model: Any, contexts: Sequence[list[int]], continuations: Sequence[Sequence[int]]
) -> Float[Tensor, "contexts time"]:
    """The log-probability of each token of each continuation after its context. Padding is zero."""
    if len(continuations) != len(contexts) or not all(continuations) or not continuations:
        raise CourseError("Give one continuation for each prefix, with at least one token in each.")
    targets, mask = pad_rows(continuations, "right")
    texts = [[*context, *more[:-1]] for context, more in zip(contexts, continuations, strict=True)]
    firsts = torch.tensor([len(context) - 1 for context in contexts])
    longest = max(map(len, texts))
    logprobs = torch.zeros(targets.shape)
    if is_tiny(model):
        stream = before_last_mlp(model, texts, firsts, mask.shape[1])[mask]
        logits = model.get_output_embeddings()(last_hidden_states(model, stream))
        return logprobs.masked_scatter(mask, chosen_logprobs(logits, targets[mask]))
    with _quickest(model, int(mask.sum())):
        if _reads_trees(model, longest):
            for rows in my_share(map(torch.tensor, share_out(texts, TREE_BRANCHES["cpu"]))):
                own = [texts[row] for row in rows.tolist()]
                found = _score_on_a_tree(model, own, firsts[rows], targets[rows][mask[rows]])
                logprobs[rows] = logprobs[rows].masked_scatter(mask[rows], found)
        else:
            footprint = Footprint.of(model.config, model.dtype)
            most = footprint.rows_in_a_pass(model.device, longest, mask.shape[1])
            for rows in my_chunks(torch.arange(len(texts)), most):
                ids, seen = pad_rows([contexts[row] for row in rows.tolist()], "left")
                width = int(mask[rows].sum(dim=1).max())
                inputs = model_inputs(ids, seen, targets[rows, :width], model.device)
                logits = model(**inputs, use_cache=False, logits_to_keep=width).logits
                logprobs[rows, :width] = chosen_logprobs(logits, targets[rows, :width])
    add_up(logprobs)
    return logprobs * mask


def _score_on_a_tree(model: Any, texts: list[list[int]], firsts: Tensor, targets: Tensor) -> Tensor:
    tree = TokenTree()
    pairs = zip(texts, firsts.tolist(), strict=True)
    nodes = torch.tensor([node for text, first in pairs for node in tree.add_text(text)[first:]])
    logprobs = torch.zeros(len(nodes))
    for read, logits in SharedCache(model, tree).read_tree(nodes):
        here = torch.isin(nodes, read)
        places = torch.searchsorted(read, nodes[here])
        logprobs[here] = logits.log_softmax(dim=1)[places, targets[here]].cpu()
    return logprobs
