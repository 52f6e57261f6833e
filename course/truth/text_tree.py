"""Many continuations of one prompt, read in a single forward pass."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor


class TextTree:
    """Each node is a token, and attends only to itself and the nodes that lead to it."""

    def __init__(self, prompt: Sequence[int]) -> None:
        self.tokens, self.parents = list(prompt), list(range(-1, len(prompt) - 1))
        self.root = len(prompt) - 1

    def add(self, parent: int, token: int) -> int:
        self.tokens.append(token)
        self.parents.append(parent)
        return len(self.tokens) - 1

    def logits(self, model: Any) -> Float[Tensor, "nodes vocabulary"]:
        """The model's prediction after each node."""
        leads_to = np.eye(len(self.tokens), dtype=bool)
        for node, parent in enumerate(self.parents[1:], start=1):
            leads_to[node] |= leads_to[parent]
        visible = torch.from_numpy(leads_to).to(model.device)
        output = model(
            input_ids=torch.tensor([self.tokens], device=model.device),
            attention_mask=visible[None, None],
            position_ids=visible.sum(dim=1)[None] - 1,
            use_cache=False,
        )
        return output.logits[0].float().cpu()
