"""A tiny Qwen3's forward pass, compiled by numba. Only `tiny` calls it.

In torch, such a model spends nearly all its time entering and leaving operations. Here rows are
taken one after another, and each reuses what it shares with the row before it.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

# The compiled code is kept on disk. Reordering sums lets the processor do eight at once.
compiled: Any = numba.njit(
    cache=True, nogil=True, fastmath={"reassoc", "contract", "arcp"}, error_model="numpy"
)
ONE = np.float32(1)  # A Python float would turn the arrays into float64.
TO_THE_KEYS, TO_THE_MLP, TO_THE_END = 0, 1, 2  # How far a token goes into the last block.


class Weights(NamedTuple):
    """With LoRA and the norms' scales multiplied in. Matrices are (blocks, inputs, outputs)."""

    embedding: NDArray
    query_key_value: NDArray
    head_scales: NDArray
    attention_out: NDArray
    gate_up: NDArray
    down: NDArray
    head: NDArray
    frequencies: NDArray  # Of the rotary positions.
    epsilon: np.float32


@compiled
def _inverse_size(x: NDArray, epsilon: np.float32) -> np.float32:
    squares = np.float32(0)
    for i in range(len(x)):
        squares += x[i] * x[i]
    return ONE / np.sqrt(squares / np.float32(len(x)) + epsilon)


@compiled
def _times(matrix: NDArray, x: NDArray, scale: np.float32) -> NDArray:
    """`scale * x @ matrix`. Four rows at a time, so that the sums are stored less often."""
    out = np.zeros(matrix.shape[1], np.float32)
    for i in range(0, len(x), 4):
        a, b, c, d = scale * x[i], scale * x[i + 1], scale * x[i + 2], scale * x[i + 3]
        for j in range(len(out)):
            first_two = a * matrix[i, j] + b * matrix[i + 1, j]
            out[j] += first_two + c * matrix[i + 2, j] + d * matrix[i + 3, j]
    return out


@compiled
def _rotate(
    heads: NDArray, scales: NDArray, cos: NDArray, sin: NDArray, epsilon: np.float32
) -> None:
    """Normalise each query or key, and turn it by its position."""
    half = heads.shape[1] // 2
    for head in range(len(heads)):
        x = heads[head]
        inverse = _inverse_size(x, epsilon)
        for i in range(half):
            a, b = x[i] * scales[head, i] * inverse, x[half + i] * scales[head, half + i] * inverse
            x[i], x[half + i] = a * cos[i] - b * sin[i], b * cos[i] + a * sin[i]


@compiled
def _attend(queries: NDArray, keys: NDArray, values: NDArray, seen: int) -> NDArray:
    """Keys and values are (heads, size, positions), so that the inner loops are the long ones."""
    heads, size = queries.shape
    attended, weights = np.empty(heads * size, np.float32), np.empty(seen, np.float32)
    for head in range(heads):
        weights[:] = 0
        for i in range(size):
            query = queries[head, i] * np.float32(size**-0.5)
            for t in range(seen):
                weights[t] += query * keys[head, i, t]
        top, total = weights[0], np.float32(0)
        for t in range(seen):
            top = max(top, weights[t])
        for t in range(seen):
            weights[t] = np.exp(weights[t] - top)
            total += weights[t]
        for i in range(size):
            found = np.float32(0)
            for t in range(seen):
                found += weights[t] * values[head, i, t]
            attended[head * size + i] = found / total
    return attended


@compiled
def _read(model: Weights, cache: NDArray, token: int, position: int, depth: int) -> NDArray:
    """Add a token's keys and values to the cache, and return its residual stream."""
    layers, _, heads, size, _ = cache.shape
    x, angles = model.embedding[token].copy(), model.frequencies * np.float32(position)
    cos, sin = np.cos(angles), np.sin(angles)
    for layer in range(layers):
        keys, values = cache[layer, 0], cache[layer, 1]
        projected = _times(model.query_key_value[layer], x, _inverse_size(x, model.epsilon))
        parts = projected.reshape(3 * heads, size)
        _rotate(parts[: 2 * heads], model.head_scales[layer], cos, sin, model.epsilon)
        for head in range(heads):
            for i in range(size):
                keys[head, i, position] = parts[heads + head, i]
                values[head, i, position] = parts[2 * heads + head, i]
        if layer == layers - 1 and depth == TO_THE_KEYS:
            break
        attended = _attend(parts[:heads], keys, values, position + 1)
        x += _times(model.attention_out[layer], attended, ONE)
        if layer == layers - 1 and depth == TO_THE_MLP:
            break
        gate_up = _times(model.gate_up[layer], x, _inverse_size(x, model.epsilon))
        gate, up = gate_up[: len(gate_up) // 2], gate_up[len(gate_up) // 2 :]
        x += _times(model.down[layer], gate / (ONE + np.exp(-gate)) * up, ONE)
    return x


@compiled
def _empty_cache(model: Weights, positions: int) -> NDArray:
    layers, twice_the_heads, size = model.head_scales.shape
    return np.empty((layers, 2, twice_the_heads // 2, size, positions), np.float32)


@compiled
def _in_common(text: NDArray, other: NDArray, most: int) -> int:
    shared = 0
    while shared < most and text[shared] == other[shared]:
        shared += 1
    return shared


@compiled
def read(model: Weights, texts: NDArray, lengths: NDArray, firsts: NDArray) -> NDArray:
    """The residual stream before the last MLP, at each row's positions from its `firsts` on."""
    found = np.zeros((len(texts), (lengths - firsts).max(), model.embedding.shape[1]), np.float32)
    cache = _empty_cache(model, lengths.max())
    for row in range(len(texts)):
        text = texts[row]
        first = firsts[row]
        shared = _in_common(text, texts[row - 1], min(lengths[row], lengths[row - 1])) if row else 0
        if row and first >= firsts[row - 1]:  # The row before has worked out what they share.
            for position in range(first, shared):
                found[row, position - first] = found[row - 1, position - firsts[row - 1]]
        else:
            shared = min(shared, first)
        for position in range(shared, first):
            _read(model, cache, text[position], position, TO_THE_KEYS)
        for position in range(max(shared, first), lengths[row]):
            found[row, position - first] = _read(model, cache, text[position], position, TO_THE_MLP)
    return found


@compiled
def write(
    model: Weights,
    prompts: NDArray,
    lengths: NDArray,
    limits: NDArray,
    draws: NDArray,
    ends: NDArray,
) -> tuple[NDArray, NDArray, NDArray]:
    """Tokens, or -1 after a completion's end, with their log-probabilities and entropies.

    The prompts are padded on the right. Each token inverts its distribution at one of `draws`.
    """
    tokens = np.full(draws.shape, -1)
    logprobs, entropies = np.zeros_like(draws), np.zeros_like(draws)
    cache = _empty_cache(model, (lengths + limits).max())
    for row in range(len(prompts)):
        prompt = prompts[row]
        last = lengths[row] - 1
        shared = _in_common(prompt, prompts[row - 1], min(last, lengths[row - 1] - 1)) if row else 0
        for position in range(shared, last):
            _read(model, cache, prompt[position], position, TO_THE_KEYS)
        token = prompt[last]
        for t in range(limits[row]):
            hidden = _read(model, cache, token, last + t, TO_THE_END)
            logits = _times(model.head, hidden, _inverse_size(hidden, model.epsilon))
            logits -= logits.max()
            weights = np.exp(logits)
            cumulative = weights.cumsum()
            total = cumulative[-1]
            token = np.searchsorted(cumulative[:-1], draws[row, t] * total, "right")
            tokens[row, t], logprobs[row, t] = token, logits[token] - np.log(total)
            entropies[row, t] = np.log(total) - weights @ logits / total
            if token in ends:
                break
    return tokens, logprobs, entropies
