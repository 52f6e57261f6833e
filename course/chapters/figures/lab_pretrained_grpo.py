"""05b · Lab: GRPO on a pretrained model: its own figures and widgets."""

from collections.abc import Sequence
from typing import Any

import torch

from course.policies.footprint import QWEN3_06B, Footprint
from course.views import Explorer, Html, Line, Panel, plot
from course.views.explorer import stops, switch
from course.views.style import table_markup

STEPS_IN_A_POINT = 2
GPU_GIGABYTES, BATCH, PROMPT_TOKENS = 16, 16, 100
WEIGHTS, ADAPTER = 596e6, 10e6  # Of Qwen3-0.6B, and of LoRA at rank 16 on all its linear layers.


def curve(label: str, values: Sequence[float]) -> Line:
    """Of one value for each step."""
    steps, pieces = torch.arange(len(values)) + 1.0, torch.tensor(values).float()
    x, y = ([p.mean() for p in v.split(STEPS_IN_A_POINT)] for v in (steps, pieces))
    return Line(label, x, y)


def dashboard(log: Sequence[dict[str, Any]], caption: str) -> Html:
    def line(name: str) -> Line:
        return curve(name, [row[name] for row in log])

    shares = [line(n) for n in ("reward", "frac_reward_zero_std", "completions/clipped_ratio")]
    sizes = [line("entropy"), line("grad_norm")]
    return plot(
        Panel(shares, "step", "share", ylim=(0, 1.02)),
        Panel(sizes, "step", "size", ylim=(0, None)),
        caption=caption,
        alt="; ".join(f"{s.label} goes from {s.y[0]:.2f} to {s.y[-1]:.2f}" for s in shares + sizes),
    )


def memory_bill() -> Explorer:
    from transformers import Qwen3Config

    shape = Footprint.of(Qwen3Config(**QWEN3_06B), torch.float32)

    def bill(completions: int, tokens: int, checkpointing: bool) -> str:
        length = PROMPT_TOKENS + tokens
        one_layer_and_inputs = (
            shape.activation_bytes / shape.layers + 4 * shape.layers * shape.width
        )
        kept = one_layer_and_inputs if checkpointing else shape.activation_bytes
        always = {"the weights": 4 * WEIGHTS, "the adapter, its gradient and Adam": 16 * ADAPTER}
        either = {
            f"while sampling: keys and values of {BATCH} completions": BATCH
            * length
            * shape.cache_bytes,
            "while learning: one micro-batch's activations": completions * length * kept,
        }
        peak = sum(always.values()) + max(either.values())
        verdict = "within" if peak < 1e9 * GPU_GIGABYTES else "over"
        sizes = always | either | {f"the peak, which is {verdict} {GPU_GIGABYTES} GB": peak}
        rows = [[name, f"{size / 1e9:.1f}"] for name, size in sizes.items()]
        return table_markup(["Qwen3-0.6B in float32", "GB"], rows)

    return Explorer(
        bill,
        "The activations decide what fits. These are estimates from the model's shape, so leave a "
        "third of the memory spare.",
        completions=stops("Micro-batch", [1, 2, 4, 8, 16], 2),
        tokens=stops("Completion tokens", [128, 256, 512, 1024, 2048], 1),
        checkpointing=switch("Checkpointing", False),
    )
