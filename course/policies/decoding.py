"""Two ways to sample from any causal model, a token at a time. Both draw the same tokens."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from course.episodes import PerToken, RowIds, TokenIds
from course.policies.batches import pad_rows, positions_of
from course.policies.footprint import Footprint
from course.policies.hardware import working_bytes
from course.policies.shared_cache import SharedCache
from course.policies.token_tree import TokenTree

MAX_ROWS_AT_ONCE = 512
FIRST_TIME = 32  # Tokens for which a row has room at first. It doubles when a row needs more.


@dataclass(frozen=True, eq=False)
class SamplingJob:
    """Prompts to continue, and tensors in which to write what follows each."""

    prompts: Sequence[Sequence[int]]
    limits: RowIds
    draws: PerToken  # Uniform. Drawn beforehand, so that no token depends on how rows are batched.
    end_ids: Sequence[int]
    temperature: float
    tokens: TokenIds
    logprobs: PerToken
    entropies: PerToken
    lengths: RowIds

    def draw(self, logits: Tensor, owners: RowIds, rows: RowIds) -> tuple[RowIds, Tensor]:
        """Add a token to each of `rows`, from its owner's logits. Says too which rows go on."""
        logprobs = (logits / self.temperature).log_softmax(dim=1)
        probabilities = logprobs.exp()
        entropies = -(probabilities * logprobs.clamp(min=-1e4)).sum(dim=1)
        cumulative = probabilities.cumsum(dim=1)[owners]
        times = self.lengths[rows]
        # Invert each cumulative distribution at its uniform draw.
        targets = self.draws[rows, times, None].to(logits.device) * cumulative[:, -1:]
        drawn = torch.searchsorted(cumulative, targets, right=True)[:, 0].clamp(
            max=logits.shape[1] - 1
        )
        self.tokens[rows, times] = tokens = drawn.cpu()
        self.logprobs[rows, times] = logprobs[owners, drawn].cpu()
        self.entropies[rows, times] = entropies[owners].cpu()
        self.lengths[rows] += 1
        has_ended = torch.isin(tokens, torch.tensor(self.end_ids))
        return tokens, ~has_ended & (times + 1 < self.limits[rows])

    def text(self, row: int) -> tuple[int, ...]:
        return (*self.prompts[row], *self.tokens[row, : self.lengths[row]].tolist())


def cache_room(device: torch.device) -> float:
    """The bytes that a KV cache may take."""
    return working_bytes(device) / 2


def rows_that_fit(footprint: Footprint, device: torch.device, tokens: int) -> int:
    rows = int(cache_room(device) // footprint.sampling_bytes(tokens))
    return max(1, min(MAX_ROWS_AT_ONCE, rows))


def rows_at_once(model: Any, tokens: int) -> int:
    """How many rows of so many tokens a cache has room for."""
    return rows_that_fit(Footprint.of(model.config, model.dtype), model.device, tokens)


def decode_in_batches(model: Any, job: SamplingJob) -> None:
    """With the model's own cache, in which each row has a copy of its prompt."""
    order = torch.tensor([len(prompt) for prompt in job.prompts]).argsort(stable=True)
    longest = max(map(len, job.prompts)) + int(job.limits.max())
    for rows in order.split(rows_at_once(model, longest)):
        ids, seen = pad_rows([job.prompts[row] for row in rows.tolist()], "left")
        distinct, owners = ids.where(seen, -1).unique(dim=0, return_inverse=True)
        ids = distinct.clamp(min=0)
        seen = distinct >= 0
        cache = None
        while len(rows):
            output = model(
                input_ids=ids.to(model.device),
                attention_mask=seen.long().to(model.device),
                position_ids=positions_of(seen)[:, -ids.shape[1] :].to(model.device),
                cache=cache,
                use_cache=True,
                logits_to_keep=1,
            )
            tokens, goes_on = job.draw(output.logits[:, -1].float(), owners, rows)
            kept = owners[goes_on]
            cache = output.cache
            if len(kept) and not torch.equal(kept, torch.arange(len(ids))):
                cache.reorder_cache(kept.to(model.device))
            rows = rows[goes_on]
            owners = torch.arange(len(rows))
            ids = tokens[goes_on, None]
            seen = F.pad(seen[kept], (0, 1), value=True)


class _Branch(NamedTuple):
    """A row of the cache, and all the job's rows that have written the same text so far."""

    node: int  # Where it leaves the tree.
    length: int  # Its own tokens that are in the cache.
    token: int  # The next one to feed.
    members: list[int]


def decode_from_a_tree(model: Any, job: SamplingJob, rows: list[int]) -> list[int]:
    """Read the prompts once, and refill the batch as rows end.

    Returns the rows that had to give up their place, when the others grew too long for the cache.
    """
    tree = TokenTree()
    by_text = defaultdict(list)
    for row in rows:
        by_text[job.text(row)].append(row)
    waiting = deque(
        _Branch(tree.add_text(text[:-1])[-1], 0, text[-1], members)
        for text, members in by_text.items()
    )
    cache = SharedCache(model, tree)
    list(cache.read_tree())
    cache.resize(min(len(rows), rows_at_once(model, FIRST_TIME)), FIRST_TIME)

    branches: list[_Branch] = []
    put_off: list[int] = []
    while branches or waiting:
        if branches and max(branch.length for branch in branches) == cache.time:
            unfinished = sum(len(branch.members) for branch in (*branches, *waiting))
            fitting = min(cache.rows, rows_at_once(model, 2 * cache.time))
            cache.resize(min(unfinished, fitting), 2 * cache.time)
            put_off += [row for branch in branches[cache.rows :] for row in branch.members]
            del branches[cache.rows :]
        # Each member might come to need a row of its own.
        room = cache.rows - sum(len(branch.members) for branch in branches)
        while waiting and room > 0:
            branch = waiting.popleft()
            if rest := branch.members[room:]:
                waiting.appendleft(branch._replace(members=rest))
            branches.append(branch._replace(members=branch.members[:room]))
            room -= len(branch.members)

        nodes, lengths, fed = torch.tensor([branch[:3] for branch in branches]).T
        logits = cache.feed(fed, nodes, lengths)
        owners, members = torch.tensor(
            [(i, row) for i, b in enumerate(branches) for row in b.members]
        ).T
        tokens, goes_on = job.draw(logits, owners, members)
        children = defaultdict(list)
        for owner, token, row in torch.stack([owners, tokens, members], dim=1)[goes_on].tolist():
            children[owner, token].append(row)

        seats = _seated(list(children))
        put_off += [row for child in seats[cache.rows :] for row in children[child]]
        del seats[cache.rows :]
        if moves := [(owner, seat) for seat, (owner, _) in enumerate(seats) if owner != seat]:
            sources, targets = torch.tensor(moves).T
            cache.copy_rows(sources, targets, int(lengths[sources].max()) + 1)
        branches = [
            _Branch(branches[owner].node, branches[owner].length + 1, token, children[owner, token])
            for owner, token in seats
        ]
    return put_off


def _seated(children: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Put (parent's row, token) pairs in an order in which as many as possible keep that row."""
    heirs = {parent: (parent, token) for parent, token in children if parent < len(children)}
    others = (child for child in children if heirs.get(child[0]) != child)
    return [heirs.get(seat) or next(others) for seat in range(len(children))]
