"""The fast path for a tiny Qwen3 on a CPU. It gives what transformers gives, to rounding.

`course bench --only rollouts` measures what it saves.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from course.errors import CourseError
from course.policies.decoding import SamplingJob
from course.policies.weights import has_plain_adapters, merged_weight, prepared

if TYPE_CHECKING:
    from course.policies.compiled import Weights

SMALL_MODEL_WIDTH = 256  # Above this, arithmetic outweighs Python's overhead.
ROWS_AT_ONCE = 512  # Ctrl+C is heard between chunks.


def is_tiny(model: Any) -> bool:
    config = model.config
    return (
        config.model_type == "qwen3"
        and config.hidden_size <= SMALL_MODEL_WIDTH
        and not any(n % 4 for n in (config.hidden_size, config.intermediate_size, config.head_dim))
        and config.num_key_value_heads == config.num_attention_heads
        and config.hidden_act == "silu"
        and config.rope_parameters["rope_type"] == "default"
        and not (config.attention_bias or config.use_sliding_window)
        and (model.device.type, model.dtype) == ("cpu", torch.float32)
        and has_plain_adapters(model)
    )


def adapts_only_the_last_mlp(model: Any) -> bool:
    """Then all that comes before that MLP is the same for the reference and for every update."""
    last_mlp = f".{model.config.num_hidden_layers - 1}.mlp."
    adapted = [name for name, _ in model.named_parameters() if "lora_" in name]
    return bool(adapted) and all(last_mlp in name for name in adapted) and is_tiny(model)


@torch.no_grad()
def _fused(model: Any) -> "Weights":
    from course.policies.compiled import Weights  # numba takes half a second to import.

    body = model.get_decoder()
    heads = model.config.num_attention_heads

    def matrices(names: str, norm: str = "") -> Any:
        """Of every block, side by side, with the scale of the norm before them multiplied in."""
        found = []
        for block in body.layers:
            matrix = torch.cat([merged_weight(block.get_submodule(n)) for n in names.split()])
            found.append((matrix * block.get_submodule(norm).weight if norm else matrix).T)
        return torch.stack(found).numpy()

    scales = [
        [block.self_attn.q_norm.weight, block.self_attn.k_norm.weight] for block in body.layers
    ]
    return Weights(
        embedding=body.embed_tokens.weight.detach().numpy(),
        query_key_value=matrices(
            "self_attn.q_proj self_attn.k_proj self_attn.v_proj", "input_layernorm"
        ),
        head_scales=torch.stack(
            [torch.stack(s).repeat_interleave(heads, 0) for s in scales]
        ).numpy(),
        attention_out=matrices("self_attn.o_proj"),
        gate_up=matrices("mlp.gate_proj mlp.up_proj", "post_attention_layernorm"),
        down=matrices("mlp.down_proj"),
        head=(merged_weight(model.get_output_embeddings()) * body.norm.weight)
        .T.contiguous()
        .numpy(),
        frequencies=body.rotary_emb.inv_freq.numpy(),
        epsilon=np.float32(model.config.rms_norm_eps),
    )


def _in_chunks(
    function: Any, weights: "Weights", texts: Sequence[Sequence[int]], *columns: Tensor
) -> Iterator[tuple[Tensor, Any]]:
    """Call a compiled function on rows in sorted order, so that neighbours begin alike."""
    lengths = np.array([len(text) for text in texts])
    ids = np.zeros((len(texts), lengths.max()), int)
    for row, text in enumerate(texts):
        ids[row, : len(text)] = text
    if not 0 <= ids.min() <= ids.max() < len(weights.embedding):  # Compiled code checks no index.
        raise CourseError("A prompt holds a token that is not in this model's vocabulary.")
    order = np.array(sorted(range(len(texts)), key=lambda row: list(texts[row])))
    for first in range(0, len(order), ROWS_AT_ONCE):
        rows = order[first : first + ROWS_AT_ONCE]
        try:
            found = function(weights, ids[rows], lengths[rows], *(c.numpy()[rows] for c in columns))
        except SystemError as error:  # numba wraps whatever a signal's handler raised in these.
            raise _first_cause(error) from None
        yield torch.from_numpy(rows), found


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.__cause__) if error.__cause__ else error


def write_tiny(model: Any, job: SamplingJob) -> None:
    from course.policies.compiled import write

    weights = prepared(model, _fused)
    weights = weights._replace(head=weights.head / np.float32(job.temperature))

    def with_ends(*arguments: Any) -> Any:
        return write(*arguments, np.array(job.end_ids))

    for rows, found in _in_chunks(with_ends, weights, job.prompts, job.limits, job.draws):
        tokens, job.logprobs[rows], job.entropies[rows] = map(torch.from_numpy, found)
        job.tokens[rows] = tokens.clamp(min=0)
        job.lengths[rows] = (tokens >= 0).sum(dim=1)


def before_last_mlp(
    model: Any, texts: Sequence[Sequence[int]], firsts: Tensor, width: int
) -> Tensor:
    """The residual stream at each text's positions from its `firsts` on: (texts, width, size)."""
    from course.policies.compiled import read

    stream = torch.zeros(len(texts), width, model.config.hidden_size)
    for rows, found in _in_chunks(read, prepared(model, _fused), texts, firsts):
        stream[rows, : found.shape[1]] = torch.from_numpy(found)
    return stream


def last_hidden_states(model: Any, stream: Tensor) -> Tensor:
    """The rest of the way to the output layer, through the model's own modules."""
    body = model.get_decoder()
    block = body.layers[-1]
    return body.norm(stream + block.mlp(block.post_attention_layernorm(stream)))
