"""A KV cache in two parts: one tree of prefixes, which every row shares, and each row's own tokens.

It stands in for the model's attention through transformers' `AttentionInterface`, so the rest of
the forward pass is the model's own.
"""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from course.policies.token_tree import TokenTree

NODES_AT_ONCE = 512
IMPLEMENTATION = "course_shared_cache"

_attend = ContextVar[Callable[..., Tensor]]("attend")


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any, **options: Any
) -> tuple[Tensor, None]:
    scale = options.get("scaling") or query.shape[-1] ** -0.5
    return _attend.get()(module, query * scale, key.to(query), value.to(query)), None


class SharedCache:
    """Make it, `read_tree`, and then `feed` one token to each row at a time."""

    def __init__(self, model: Any, tree: TokenTree) -> None:
        self.model = model
        self.tree = tree
        self.visible = tree.visible()
        self.depths = self.visible.sum(dim=1)
        # For each attention layer, its keys and then its values.
        self.shared: dict[Any, list[Tensor]] = {}  # (heads, nodes, size)
        self.own: dict[Any, list[Tensor]] = {}  # (rows, heads, time, size)
        self.rows = self.time = 0

    def _forward(
        self, attend: Callable[..., Tensor], ids: Tensor, positions: Tensor, keep: Any
    ) -> Tensor:
        from transformers import AttentionInterface

        AttentionInterface.register(IMPLEMENTATION, _attention)
        _attend.set(attend)
        config = self.model.config
        usual = config._attn_implementation
        config._attn_implementation = IMPLEMENTATION
        try:
            output = self.model(
                input_ids=ids.to(self.model.device),
                position_ids=positions.to(self.model.device),
                use_cache=False,
                logits_to_keep=keep,
            )
        finally:
            config._attn_implementation = usual
            _attend.set(_attention)  # type: ignore[arg-type]
        return output.logits.float()

    def read_tree(self, wanted: Tensor | None = None) -> Iterator[tuple[Tensor, Tensor]]:
        """Fill the shared part. Yields the `wanted` nodes of each pass, with their logits."""
        tokens = torch.tensor(self.tree.tokens)
        for nodes in torch.arange(len(tokens)).split(NODES_AT_ONCE) if len(tokens) else ():
            visible = self.visible[nodes, : int(nodes[-1]) + 1]
            kept = nodes[:0] if wanted is None else nodes[torch.isin(nodes, wanted)]
            attend = partial(self._attend_in_the_tree, visible)
            keep = (kept - nodes[0]).to(self.model.device) if len(kept) else 1
            logits = self._forward(attend, tokens[None, nodes], self.depths[None, nodes] - 1, keep)
            yield kept, logits[0, : len(kept)]

    def _attend_in_the_tree(
        self, visible: Tensor, layer: Any, query: Tensor, key: Tensor, value: Tensor
    ) -> Tensor:
        fresh = [key[0], value[0]]
        if layer in self.shared:
            fresh = [torch.cat(pair, dim=1) for pair in zip(self.shared[layer], fresh, strict=True)]
        keys, values = self.shared[layer] = [part.contiguous() for part in fresh]
        attended = F.scaled_dot_product_attention(
            query, keys[None], values[None], visible.to(query.device), scale=1.0, enable_gqa=True
        )
        return attended.transpose(1, 2)

    def feed(self, tokens: Tensor, nodes: Tensor, lengths: Tensor) -> Tensor:
        """Each row goes on from its node of the tree, with `lengths` tokens of its own."""
        own = torch.arange(int(lengths.max()) + 1) <= lengths[:, None]
        shared = self.visible[nodes]
        # Rows are admitted in order, so they may need few of the nodes, which are then picked out.
        needed = shared.any(dim=0).nonzero()[:, 0]
        used = needed if 2 * len(needed) <= len(self.tree) else slice(None)
        hidden = ~torch.cat([shared[:, used], own], dim=1)
        attend = partial(self._attend_from_rows, hidden[:, None, None], used, lengths)
        positions = self.depths[nodes] + lengths
        return self._forward(attend, tokens[:, None], positions[:, None], 1)[:, 0]

    def _attend_from_rows(
        self,
        hidden: Tensor,
        used: Tensor | slice,
        lengths: Tensor,
        layer: Any,
        query: Tensor,
        key: Tensor,
        value: Tensor,
    ) -> Tensor:
        rows, heads = key.shape[:2]
        keys, values = (part[:, used] for part in self.shared[layer])
        nodes = keys.shape[1]
        if layer not in self.own:
            self.own[layer] = [
                x.new_zeros(self.rows, heads, self.time, x.shape[3]) for x in (key, value)
            ]
        own_keys, own_values = (x[:rows, :, : hidden.shape[3] - nodes] for x in self.own[layer])
        own_keys[torch.arange(rows), :, lengths] = key[:, :, 0]
        own_values[torch.arange(rows), :, lengths] = value[:, :, 0]

        query = query.reshape(rows, heads, -1, query.shape[3])  # Several share each head of keys.
        on_shared = torch.einsum("rhqd,hnd->rhqn", query, keys)
        scores = torch.cat([on_shared, query @ own_keys.mT], dim=3)
        scores.masked_fill_(hidden.to(scores.device), -torch.inf)
        weights = scores.softmax(dim=3, dtype=torch.float32).to(value.dtype)
        attended = torch.einsum("rhqn,hnd->rhqd", weights[..., :nodes], values)
        attended = attended + weights[..., nodes:] @ own_values
        return attended.reshape(rows, 1, -1, value.shape[3])

    def resize(self, rows: int, time: int) -> None:
        """Keep room for so many rows, of so many tokens each."""
        for parts in self.own.values():
            parts[:] = [
                F.pad(x, (0, 0, 0, time - self.time, 0, 0, 0, rows - self.rows)) for x in parts
            ]
        self.rows = rows
        self.time = time

    def copy_rows(self, sources: Tensor, targets: Tensor, length: int) -> None:
        for parts in self.own.values():
            for part in parts:
                part[targets, :, :length] = part[sources, :, :length]
