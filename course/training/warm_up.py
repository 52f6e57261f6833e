"""Imitate a task's demonstrations for a while, so that RL has some successes to start from."""

import random
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from course.errors import CourseError
from course.plumbing.files import library_versions, write_json
from course.plumbing.optimizers import fit, make_adam
from course.policies import LanguagePolicy, load_language_policy
from course.policies.batches import chosen_logprobs, pad_rows
from course.policies.hardware import memory_advice
from course.policies.loading import save_tokenizer
from course.tasks import TextTask, make_task
from course.training.settings import Settings

WARM_UP_FORMAT = 1
WARM_UP_SETTINGS = Settings(steps=40, prompts=8, learning_rate=5e-4, warmup_steps=5)


def warm_up(
    model: str,
    task: str,
    out: Path,
    task_options: dict[str, Any] | None = None,
    model_options: dict[str, Any] | None = None,
    **settings: Any,
) -> list[float]:
    """Save a whole model in `out`, with the adapter merged in, and return each step's loss.

    Further keywords are `steps`, `prompts`, `learning_rate` and `seed`.
    """
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise CourseError(f"{out} is in use. Give --out a new or empty folder.")
    chosen = replace(WARM_UP_SETTINGS, **settings)
    made = make_task(task, **task_options or {})
    if not isinstance(made, TextTask):
        raise CourseError(f"A warm-up imitates text, but {task} has none. Try word_problems.")
    # Merging the adapter into bfloat16 weights would round much of it away.
    options: dict[str, Any] = {"precision": "float32", **(model_options or {})}
    policy = load_language_policy(model, seed=chosen.seed, **options)
    rng = random.Random(chosen.seed)
    steps = fit(
        make_adam(policy.trainable().values(), chosen.learning_rate),
        lambda step: imitation_losses(policy, made, chosen.prompts, rng.getrandbits(63)),
        map(chosen.learning_rate_at, range(chosen.steps)),
    )
    with memory_advice(policy.device):
        losses = list(tqdm(steps, "SFT", chosen.steps, unit="step"))
    record = {
        "format_version": WARM_UP_FORMAT,
        "model": model,
        "task": task,
        "task_options": task_options or {},
        "model_options": model_options or {},
        **{name: getattr(chosen, name) for name in ("steps", "prompts", "learning_rate", "seed")},
        "losses": losses,
        "versions": library_versions(),
    }
    out.parent.mkdir(parents=True, exist_ok=True)
    # Saved beside `out` and then moved, so that an interruption leaves no half of a model.
    with tempfile.TemporaryDirectory(".partial", dir=out.resolve().parent) as scratch:
        whole = Path(scratch, "model")
        policy.model.merge_and_unload().save_pretrained(whole)
        save_tokenizer(policy.tokenizer, whole)
        write_json(whole / "warm_up.json", record)
        if out.exists():
            out.rmdir()
        whole.rename(out)
    return losses


def imitation_losses(
    policy: LanguagePolicy, task: TextTask, count: int, seed: int
) -> Iterator[Tensor]:
    """The loss per token on `count` demonstrations, in parts that fit in memory."""
    shown = task.demonstrations(count, random.Random(seed))
    end = policy.tokenizer.eos_token_id
    ids, seen = pad_rows([policy.encode_prompt(task, prompt) for prompt, _ in shown], "left")
    tokens, mask = pad_rows([[*policy.encode(completion), end] for _, completion in shown], "right")
    most = policy.footprint.rows_in_a_pass(policy.device, ids.shape[1], mask.shape[1])
    for rows in torch.arange(count).split(most):
        logits = policy.next_token_logits(ids[rows], seen[rows], tokens[rows])
        yield -chosen_logprobs(logits, tokens[rows])[mask[rows]].sum() / int(mask.sum())
