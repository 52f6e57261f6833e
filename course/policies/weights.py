"""Copies of a model's weights in the form that samples fastest, kept while they cannot change."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from course.policies.hardware import working_bytes

T = TypeVar("T")

_KEPT: dict[Any, dict[Any, Any]] = {}


@contextmanager
def unchanging(model: Any) -> Iterator[None]:
    """Promise not to change the weights, so that several calls can share one prepared copy."""
    is_outermost = model not in _KEPT
    _KEPT.setdefault(model, {})
    try:
        yield
    finally:
        if is_outermost:
            del _KEPT[model]


def prepared(model: Any, prepare: Callable[[Any], T]) -> T:
    kept = _KEPT.get(model, {})
    if prepare not in kept:
        kept[prepare] = prepare(model)
    return kept[prepare]


def has_plain_adapters(model: Any) -> bool:
    """Whether any adapters are LoRA's own kind, which is one more matrix for each layer."""
    return all(
        config.peft_type == "LORA"
        and not (config.use_dora or config.modules_to_save or config.lora_bias)
        for config in getattr(model, "peft_config", {}).values()
    )


def merged_weight(linear: Any) -> Tensor:
    """A layer's weight with its active LoRA updates added."""
    if not hasattr(linear, "lora_A") or linear.disable_adapters or linear.merged:
        return linear.weight
    weight = linear.weight
    for name in linear.active_adapters:
        if name in linear.lora_A:
            weight = weight + linear.get_delta_weight(name)
    return weight


def is_worth_packing(device: torch.device, precision: torch.dtype, weights: int) -> bool:
    """On an x86 CPU, if a second copy of so many weights fits in the working memory."""
    is_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    if not (device.type == "cpu" and is_x86 and torch.backends.mkldnn.is_available()):
        return False
    is_native = precision == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    fits = precision.itemsize * weights <= working_bytes(device)
    return (precision == torch.float32 or is_native) and fits


def _packed_layers(model: Any) -> dict[Any, Any]:
    weights = sum(p.numel() for p in model.parameters())
    if not (is_worth_packing(model.device, model.dtype, weights) and has_plain_adapters(model)):
        return {}
    forwards = {}
    for name, layer in model.named_modules():
        base = getattr(layer, "base_layer", layer)
        is_inner = "lora_" in name or name.endswith("base_layer")
        if type(base) is nn.Linear and not is_inner and "forward" not in vars(layer):
            # Added to weights in 16 bits, an adapter would be rounded away. So there it stays
            # apart.
            packed = layer if model.dtype == torch.float32 else base
            weight = torch.ops.mkldnn._reorder_linear_weight(merged_weight(packed).detach(), 64)
            forwards[packed] = partial(_packed_product, weight, base.bias)
    return forwards


def is_already_packed(model: Any) -> bool:
    return _packed_layers in _KEPT.get(model, {})


def _packed_product(weight: Tensor, bias: Tensor | None, inputs: Tensor) -> Tensor:
    inputs = inputs.to(weight.dtype)  # Under autocast they may differ.
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


@contextmanager
def packed_weights(model: Any) -> Iterator[None]:
    """Run the linear layers through oneDNN, without a gradient.

    On the few rows of a decoding step, torch's usual product spends much of its time rearranging
    the weights. Here that is done once.
    """
    forwards = {
        k: v for k, v in prepared(model, _packed_layers).items() if "forward" not in vars(k)
    }
    for layer, forward in forwards.items():
        layer.forward = forward
    try:
        with torch.no_grad():
            yield
    finally:
        for layer in forwards:
            del layer.forward
