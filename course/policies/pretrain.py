"""Pretrain a tiny Qwen3 on generated text."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from course.errors import CourseError, look_up, require_whole
from course.plumbing.limits import MAX_UPDATES
from course.plumbing.optimizers import fit
from course.policies.corpora import agent, arithmetic, reasoning
from course.policies.loading import save_tokenizer

CORPORA = {"arithmetic": arithmetic, "reasoning": reasoning, "text_world": agent}
PRETRAINING_STEPS = 6000
PEAK_LEARNING_RATE = 3e-3


def new_model(tokenizer: Any) -> Any:
    from transformers import Qwen3Config, Qwen3ForCausalLM

    config = Qwen3Config(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=192,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=4,
        head_dim=16,
        max_position_embeddings=512,
        initializer_range=0.08,
        pad_token_id=tokenizer.pad_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
    return Qwen3ForCausalLM(config)


def pretrain(
    out: Path, steps: int = PRETRAINING_STEPS, seed: int = 0, task: str = "arithmetic"
) -> float:
    """Train a model from nothing, save it in `out`, and return its last loss per token."""
    require_whole("steps", steps, 1, MAX_UPDATES)
    require_whole("seed", seed, 0, 2**32 - 1)
    corpus = look_up("task to pretrain on", task, CORPORA)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise CourseError(f"{out} is not an empty folder. Choose another --out, or move it away.")
    torch.manual_seed(seed)
    rng = random.Random(seed)
    tokenizer = corpus.tokenizer()
    model = new_model(tokenizer)
    optimizer = torch.optim.AdamW(model.parameters(), PEAK_LEARNING_RATE, betas=(0.9, 0.98))
    # A short warm-up, a plateau, and a decay over the last 40%.
    shares = (min((step + 1) / 100, 1, (steps - step) / (0.4 * steps)) for step in range(steps))
    losses = fit(
        optimizer,
        lambda step: [_completion_loss(model, tokenizer, corpus.batch(step / steps, rng))],
        (PEAK_LEARNING_RATE * share for share in shares),
    )
    progress = tqdm(losses, "Pretraining", steps, mininterval=1)
    for loss in progress:
        progress.set_postfix(loss=f"{loss:.3f}", refresh=False)
    if hasattr(corpus, "finish"):
        corpus.finish(model, tokenizer)
    model.save_pretrained(out)
    save_tokenizer(tokenizer, out)
    return loss


def _completion_loss(
    model: Any, tokenizer: Any, examples: Sequence[tuple[str, ...]]
) -> torch.Tensor:
    """Each is a prompt and a completion.

    Any third text, as long as the completion, is the target.
    """

    def encoded(which: int) -> torch.Tensor:
        texts = [f"{example[0]}{example[which]} {tokenizer.eos_token}" for example in examples]
        # Padding on the right needs no attention mask: no real token looks ahead to it.
        return tokenizer(texts, padding=True, padding_side="right", return_tensors="pt").input_ids

    ids, labels = encoded(1), encoded(-1)
    labels[labels == tokenizer.pad_token_id] = -100
    for row, prompt in enumerate(tokenizer([example[0] for example in examples]).input_ids):
        labels[row, : len(prompt)] = -100
    return model(input_ids=ids, labels=labels, use_cache=False).loss
