"""How much memory a transformer needs for each token, worked out from its configuration."""

from dataclasses import dataclass
from typing import Any

import torch

from course.policies.hardware import working_bytes

# Scoring holds the logits, their log-softmax and a gradient of each, but never all four at once.
COPIES_OF_LOGITS = 3
# For working out costs without a download.
QWEN3_06B: dict[str, Any] = {
    "vocab_size": 151_936,
    "hidden_size": 1024,
    "intermediate_size": 3072,
    "num_hidden_layers": 28,
    "num_attention_heads": 16,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "max_position_embeddings": 40_960,
    "tie_word_embeddings": True,
}


@dataclass(frozen=True)
class Footprint:
    layers: int
    width: int
    inner: int  # The width inside a feed-forward block.
    queries: int  # Of all heads together.
    keys: int
    vocabulary: int
    number_bytes: int

    @classmethod
    def of(cls, config: Any, precision: torch.dtype) -> "Footprint":
        width, heads = config.hidden_size, config.num_attention_heads
        head = getattr(config, "head_dim", None) or width // heads
        return cls(
            layers=config.num_hidden_layers,
            width=width,
            inner=getattr(config, "intermediate_size", None) or 4 * width,
            queries=heads * head,
            keys=(getattr(config, "num_key_value_heads", None) or heads) * head,
            vocabulary=config.vocab_size,
            number_bytes=precision.itemsize,
        )

    @property
    def cache_bytes(self) -> int:
        """One token's keys and values."""
        return 2 * self.layers * self.keys * self.number_bytes

    @property
    def logit_bytes(self) -> int:
        return COPIES_OF_LOGITS * 4 * self.vocabulary

    @property
    def activation_bytes(self) -> int:
        """What the backward pass needs to have kept of one token."""
        norms = 2 * self.width + self.queries + self.keys
        # Adapters work in float32. At a lower precision, each makes its own copy of its input.
        adapters = (2 if self.number_bytes == 4 else 5) * self.width + self.queries + self.inner
        attention_and_gates = 4 * self.queries + 3 * self.inner
        return self.layers * (4 * (norms + adapters) + self.number_bytes * attention_and_gates)

    def training_bytes(self, prompt_tokens: int, reply_tokens: int) -> int:
        """One row, scored with a gradient. Only a completion's tokens have logits."""
        tokens = prompt_tokens + reply_tokens
        return tokens * self.activation_bytes + reply_tokens * self.logit_bytes

    def sampling_bytes(self, tokens: int) -> int:
        return tokens * self.cache_bytes + self.logit_bytes

    def rows_in_a_pass(self, device: torch.device, prompt_tokens: int, reply_tokens: int) -> int:
        """How many rows can be scored at once. A single row is never cut."""
        return max(
            1, int(working_bytes(device) // self.training_bytes(prompt_tokens, reply_tokens))
        )
