"""Read a batch once, where an adapter changes only the last MLP of a tiny model."""

from typing import Any

import torch
from jaxtyping import Bool, Int
from torch import Tensor

from course.policies.decoders import AllLogits, SmallQwenDecoder


class FrozenLayers:
    """What enters that MLP is the same for the reference, the policy and each of its updates."""

    def __init__(self) -> None:
        self.text, self.hidden = torch.empty(0), torch.empty(0)

    @staticmethod
    def fit(model: Any) -> bool:
        last_mlp = f".{model.config.num_hidden_layers - 1}.mlp."
        adapted = [name for name, _ in model.named_parameters() if "lora_" in name]
        is_last = bool(adapted) and all(last_mlp in name for name in adapted)
        return is_last and SmallQwenDecoder.fits(model)

    def logits(
        self,
        model: Any,
        ids: Int[Tensor, "rows width"],
        seen: Bool[Tensor, "rows width"],
        last: int,
    ) -> AllLogits:
        """The predictions after each of the `last` tokens."""
        if not torch.equal(text := ids.where(seen, -1), self.text):
            with torch.no_grad():
                decoder = SmallQwenDecoder(model, ids.shape[1])
                self.text, self.hidden = text, decoder.before_last_mlp(ids, seen)
        body, x = model.get_decoder(), self.hidden[:, -last:]
        block = body.layers[-1]
        x = x + block.mlp(block.post_attention_layernorm(x))
        return model.get_output_embeddings()(body.norm(x))
