"""Run a language model one token at a time, keeping its keys and values in a cache."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor

if TYPE_CHECKING:
    from course.policies.compiled import Weights

Logits = Float[Tensor, "rows vocabulary"]
AllLogits = Float[Tensor, "rows new vocabulary"]
AllHidden = Float[Tensor, "rows new width"]

# Above this size arithmetic outweighs Python's overhead, and copying the weights costs memory.
SMALL_MODEL_WIDTH = 256


class Decoder(Protocol):
    def feed(self, tokens: Int[Tensor, "rows new"], mask: Bool[Tensor, "rows seen"]) -> Logits:
        """Read more tokens and predict the next. `mask` covers every token so far."""

    def read(self, tokens: Int[Tensor, "rows new"], mask: Bool[Tensor, "rows seen"]) -> AllLogits:
        """As `feed`, with a prediction after every new token. `mask` may hide earlier ones."""

    def hidden(self, tokens: Int[Tensor, "rows new"], mask: Bool[Tensor, "rows new"]) -> AllHidden:
        """What enters the output layer after each token. Only for a decoder that is unused."""

    def keep(self, rows: Int[Tensor, " kept"]) -> None:
        """Go on with these rows only. A row may be listed more than once."""


def make_decoder(model: Any, capacity: int, rows: int = 1) -> Decoder:
    """The fastest decoder for rows of at most `capacity` tokens, with room kept for `rows`."""
    if (ready := _READY.get(model)) is not None:
        return ready.restarted(capacity, rows)
    if SmallQwenDecoder.fits(model):
        return SmallQwenDecoder(model, capacity, rows)
    return AnyDecoder(model)


def small_decoder(model: Any) -> "SmallQwenDecoder | None":
    """The model's fused weights, if it is a tiny Qwen3 on the CPU."""
    return _READY.get(model) or (
        SmallQwenDecoder(model, 1) if SmallQwenDecoder.fits(model) else None
    )


_READY: dict[Any, "SmallQwenDecoder"] = {}


@contextmanager
def unchanging(model: Any) -> Iterator[None]:
    """Promise not to change the weights, so that a dialogue's turns need not each fuse them."""
    if model in _READY or not SmallQwenDecoder.fits(model):
        yield
        return
    with torch.no_grad():
        _READY[model] = SmallQwenDecoder(model, 1)
    try:
        yield
    finally:
        del _READY[model]


def positions_of(mask: Bool[Tensor, "rows seen"]) -> Int[Tensor, "rows seen"]:
    """Count real tokens only, so that padding on the left shifts nothing."""
    return (mask.cumsum(dim=1) - 1).clamp(min=0)


class AnyDecoder:
    """Any causal model of the transformers library, through its own forward pass."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.cache: Any = None

    def feed(self, tokens: Tensor, mask: Tensor) -> Logits:
        return self._logits(tokens, mask, 1)[:, 0]

    def read(self, tokens: Tensor, mask: Tensor) -> AllLogits:
        return self._logits(tokens, mask, tokens.shape[1])

    def hidden(self, tokens: Tensor, mask: Tensor) -> AllHidden:
        output = self.model.get_decoder()(
            input_ids=tokens,
            attention_mask=mask.long(),
            position_ids=positions_of(mask),
            use_cache=False,
        )
        return output.last_hidden_state.float()

    def _logits(self, tokens: Tensor, mask: Tensor, last: int) -> AllLogits:
        output = self.model(
            input_ids=tokens,
            attention_mask=mask.long(),
            position_ids=positions_of(mask)[:, -tokens.shape[1] :],
            cache=self.cache,
            use_cache=True,
            logits_to_keep=last,
        )
        self.cache = output.cache
        return output.logits.float()

    def keep(self, rows: Tensor) -> None:
        self.cache.reorder_cache(rows)


@dataclass
class _Layer:
    """One block's weights, with LoRA and the block's two norm scales multiplied in."""

    query_key_value: Tensor
    head_scales: Tensor
    attention_out: Tensor
    gate_up: Tensor
    down: Tensor


class SmallQwenDecoder:
    """Qwen3's forward pass in as few calls as possible. It gives `AnyDecoder`'s logits.

    A tiny model spends nearly all its time entering and leaving Python modules.
    """

    def __init__(self, model: Any, capacity: int, rows: int = 1) -> None:
        body = model.get_decoder()
        self.config, self.rotary = model.config, body.rotary_emb
        self.embedding, self.last_scale = body.embed_tokens.weight, body.norm.weight
        self.head = _merged(model.get_output_embeddings()) * body.norm.weight
        self.layers = [self._fuse(block) for block in body.layers]
        self._empty(capacity, rows)

    def restarted(self, capacity: int, rows: int) -> "SmallQwenDecoder":
        """An unused decoder with the same weights."""
        fresh = copy.copy(self)
        fresh._empty(capacity, rows)
        return fresh

    def _empty(self, capacity: int, rows: int) -> None:
        self.capacity, self.room, self.seen = capacity, rows, 0
        self.caches: list[Tensor] = []
        cos, sin = self.rotary(self.embedding, torch.arange(capacity)[None])
        half = self.config.head_dim // 2
        self.cos, self.sin = cos[0], torch.cat([-sin[0, :, :half], sin[0, :, half:]], dim=1)

    @staticmethod
    def fits(model: Any) -> bool:
        config = model.config
        return (
            config.model_type == "qwen3"
            and config.hidden_size <= SMALL_MODEL_WIDTH
            and not any(
                n % 4 for n in (config.hidden_size, config.intermediate_size, config.head_dim)
            )
            and config.num_key_value_heads == config.num_attention_heads
            and config.hidden_act == "silu"
            and config.rope_parameters["rope_type"] == "default"
            and not (config.attention_bias or config.use_sliding_window)
            and (model.device.type, model.dtype) == ("cpu", torch.float32)
            and all(_is_plain_lora(c) for c in getattr(model, "peft_config", {}).values())
        )

    def _fuse(self, block: Any) -> _Layer:
        attention, mlp, heads = block.self_attn, block.mlp, self.config.num_attention_heads
        projections = [_merged(p) for p in (attention.q_proj, attention.k_proj, attention.v_proj)]
        scales = [norm.weight.expand(heads, -1) for norm in (attention.q_norm, attention.k_norm)]
        gate_up = torch.cat([_merged(mlp.gate_proj), _merged(mlp.up_proj)])
        return _Layer(
            query_key_value=torch.cat(projections) * block.input_layernorm.weight,
            head_scales=torch.cat(scales)[:, None],
            attention_out=_merged(attention.o_proj),
            gate_up=gate_up * block.post_attention_layernorm.weight,
            down=_merged(mlp.down_proj),
        )

    @cached_property
    def arrays(self) -> "Weights":
        """The same weights for the compiled sampler."""
        from course.policies.compiled import Weights  # numba takes half a second to import.

        def stacked(name: str) -> Any:
            return torch.stack([getattr(layer, name).T for layer in self.layers]).numpy()

        return Weights(
            embedding=self.embedding.detach().numpy(),
            query_key_value=stacked("query_key_value"),
            head_scales=torch.stack([layer.head_scales[:, 0] for layer in self.layers]).numpy(),
            attention_out=stacked("attention_out"),
            gate_up=stacked("gate_up"),
            down=stacked("down"),
            head=self.head.T.contiguous().numpy(),
            frequencies=self.rotary.inv_freq.numpy(),
            epsilon=np.float32(self.config.rms_norm_eps),
        )

    def _normalise(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, x.shape[-1:], eps=self.config.rms_norm_eps)

    def feed(self, tokens: Tensor, mask: Tensor) -> Logits:
        # Rotary attention sees only distances, so left padding needs no shift of positions.
        hidden = self._hidden(tokens, mask, slice(self.seen, self.seen + tokens.shape[1]))
        return F.linear(self._normalise(hidden[:, -1]), self.head)

    def read(self, tokens: Tensor, mask: Tensor) -> AllLogits:
        padding = mask.long().argmax(dim=1, keepdim=True)
        positions = (padding + positions_of(mask))[:, None, self.seen :]
        return F.linear(self._normalise(self._hidden(tokens, mask, positions)), self.head)

    def hidden(self, tokens: Tensor, mask: Tensor) -> AllHidden:
        return self._normalise(self._hidden(tokens, mask, slice(tokens.shape[1]))) * self.last_scale

    def before_last_mlp(self, tokens: Tensor, mask: Tensor) -> AllHidden:
        """Like `hidden`, only for a decoder that is unused."""
        return self._hidden(tokens, mask, slice(tokens.shape[1]), last_mlp=False)

    def _hidden(
        self, tokens: Tensor, mask: Tensor, positions: Tensor | slice, last_mlp: bool = True
    ) -> Tensor:
        rows, new = tokens.shape
        heads, size = self.config.num_attention_heads, self.config.head_dim
        first, last = self.seen, self.seen + new
        if not self.caches:
            self.caches = [
                torch.empty(2, max(rows, self.room), heads, self.capacity, size)
                for _ in self.layers
            ]
        cos, sin = self.cos[positions], self.sin[positions]
        visible = mask[:, None, None, :]
        if new > 1:
            visible = visible & torch.ones(new, last, dtype=torch.bool).tril(first)
        x = self.embedding[tokens]
        for layer, cache in zip(self.layers, self.caches, strict=True):
            keys, values = cache[:, :rows, :, :last]
            projected = F.linear(self._normalise(x), layer.query_key_value)
            projected = projected.view(rows, new, 3 * heads, size).transpose(1, 2)
            query_key = self._normalise(projected[:, : 2 * heads]) * layer.head_scales
            query_key = torch.addcmul(query_key * cos, query_key.roll(size // 2, dims=-1), sin)
            keys[:, :, first:], values[:, :, first:] = (
                query_key[:, heads:],
                projected[:, 2 * heads :],
            )
            attended = F.scaled_dot_product_attention(query_key[:, :heads], keys, values, visible)
            x = x + F.linear(attended.transpose(1, 2).flatten(2), layer.attention_out)
            if last_mlp or layer is not self.layers[-1]:
                gate, up = F.linear(self._normalise(x), layer.gate_up).chunk(2, dim=-1)
                x = x + F.linear(F.silu(gate) * up, layer.down)
        self.seen = last
        return x

    def keep(self, rows: Tensor) -> None:
        """Copy only the rows that change place, and only as far as they are filled."""
        moved = (rows != torch.arange(len(rows))).nonzero()[:, 0]
        for layer, cache in enumerate(self.caches):
            filled = cache[:, :, :, : self.seen]
            if len(rows) > cache.shape[1]:
                self.caches[layer] = cache.new_empty(2, len(rows), *cache.shape[2:])
                self.caches[layer][:, : cache.shape[1], :, : self.seen] = filled
            for target, source in zip(self.caches[layer], filled, strict=True):
                target[:, :, : self.seen].index_copy_(0, moved, source.index_select(0, rows[moved]))


def _is_plain_lora(config: Any) -> bool:
    return config.peft_type == "LORA" and not (config.use_dora or config.modules_to_save)


def _merged(linear: Any) -> Tensor:
    """A layer's weight with its active LoRA updates added."""
    if not hasattr(linear, "lora_A") or linear.disable_adapters or linear.merged:
        return linear.weight
    return linear.weight + sum(linear.get_delta_weight(name) for name in linear.active_adapters)
