"""15 · Capstone: its own figures and widgets."""

import torch

from course.policies.footprint import QWEN3_06B, Footprint
from course.views.explorer import Explorer, stops, switch
from course.views.sketches import bars


def weigh_a_pass(prompt_tokens: int = 200) -> Explorer:
    from transformers import Qwen3Config

    shape = Qwen3Config(**QWEN3_06B)

    def draw(completions: int, tokens: int, halved: bool) -> str:
        size = Footprint.of(shape, torch.bfloat16 if halved else torch.float32)
        length = completions * (prompt_tokens + tokens)
        parts = {
            "sampling: keys and values": length * size.cache_bytes,
            "training: logits": completions * tokens * size.logit_bytes,
            "training: activations": length * size.activation_bytes,
        }
        gigabytes = {name: found / 1e9 for name, found in parts.items()}
        return bars(gigabytes, 0, 16, "gigabytes, if all go through at once", decimals=1)

    return Explorer(
        draw,
        "Training a completion takes far more memory than sampling it. These are estimates for "
        f"Qwen3-0.6B with prompts of {prompt_tokens} tokens, on top of its weights. A bar stops "
        "at 16 GB, and its number goes on.",
        completions=stops("Completions", [1, 2, 4, 8, 16, 32, 64], 3),
        tokens=stops("Tokens in each", [32, 64, 128, 256, 512, 1024, 2048], 2),
        halved=switch("bfloat16", False),
    )
