"""Texts that begin alike, stored as a tree, so that a model reads what they share only once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

ROOT = -1


def sees_whole_past(config: Any, length: int) -> bool:
    """Whether every layer is plain attention over all of a text of this length.

    A layer with a recurrent state, a shorter window or a bias by distance cannot read a tree.
    """
    kinds = set(getattr(config, "layer_types", None) or ())
    window = getattr(config, "sliding_window", None) or length
    is_known = config.model_type in ("llama", "mistral", "gpt2", "gpt_neox", "phi3", "olmo2")
    is_attention = (
        kinds <= {"attention", "full_attention", "sliding_attention"} if kinds else is_known
    )
    has_extras = getattr(config, "attn_logit_softcapping", None) or config.model_type == "gpt_oss"
    shares_keys = getattr(config, "num_kv_shared_layers", 0)
    return is_attention and window >= length and not (has_extras or shares_keys)


class TokenTree:
    """Each node is a token, and attends only to itself and the nodes that lead to it."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.parents: list[int] = []
        self._children: dict[tuple[int, int], int] = {}

    def __len__(self) -> int:
        return len(self.tokens)

    def add(self, parent: int, token: int) -> int:
        """The node of this token after `parent`, which is made if it is new."""
        node = self._children.setdefault((parent, token), len(self))
        if node == len(self):
            self.tokens.append(token)
            self.parents.append(parent)
        return node

    def add_text(self, tokens: Sequence[int]) -> list[int]:
        nodes = [ROOT]
        for token in tokens:
            nodes.append(self.add(nodes[-1], token))
        return nodes[1:]

    def visible(self) -> Bool[Tensor, "nodes nodes"]:
        leads_to = np.eye(len(self), dtype=bool)
        for node, parent in enumerate(self.parents):
            if parent != ROOT:
                leads_to[node] |= leads_to[parent]
        return torch.from_numpy(leads_to)

    def logits(self, model: Any) -> Float[Tensor, "nodes vocabulary"]:
        """The model's prediction after each node, in one forward pass and with a gradient."""
        visible = self.visible().to(model.device)
        output = model(
            input_ids=torch.tensor([self.tokens], device=model.device),
            attention_mask=visible[None, None],
            position_ids=visible.sum(dim=1)[None] - 1,
            use_cache=False,
        )
        return output.logits[0].float().cpu()


def share_out(texts: Sequence[Sequence[int]], branches: int) -> list[list[int]]:
    """Share out the texts, so that each tree has about `branches` nodes beside its longest text."""
    shares: list[list[int]] = [[]]
    tree = TokenTree()
    longest = 0
    for i in sorted(range(len(texts)), key=lambda i: list(texts[i])):
        if len(tree) - longest > branches and list(texts[i]) != list(texts[shares[-1][-1]]):
            shares.append([])
            tree = TokenTree()
            longest = 0
        tree.add_text(texts[i])
        longest = max(longest, len(texts[i]))
        shares[-1].append(i)
    return shares
