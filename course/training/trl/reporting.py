"""What `CreditGRPOTrainer` shows of its work: what the method changes, and what it costs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerCallback

from course.credit.method import Method
from course.credit.traits import RunSize
from course.episodes import Episodes, PerToken
from course.functional.groups import group_index, group_sizes, group_sum
from course.functional.grpo import grpo_advantages
from course.training.transcripts import SAMPLE_FILE, save_transcripts

GROUPS_IN_A_SAMPLE = 4


def credit_metrics(episodes: Episodes, credit: PerToken) -> dict[str, float]:
    """With 0 and 1 for these two, a method is doing nothing that GRPO does not."""
    own = credit[episodes.mask].double()
    ids = episodes.episode_ids.repeat_interleave(episodes.lengths)
    groups = episodes.per_episode(episodes.group_ids)
    of_grpo = grpo_advantages(episodes.per_episode(episodes.returns), groups)[group_index(ids)]
    if own.var(correction=0) < 1e-12:
        return {"within_completion_share": 0.0}
    within = own - group_sum(own, ids) / group_sizes(ids)
    found = {"within_completion_share": float(within.square().mean() / own.var(correction=0))}
    if of_grpo.any():
        found["correlation_with_grpo"] = float(torch.stack([own, of_grpo]).corrcoef()[0, 1])
    return found


def forecast(method: Method, episodes: Episodes, batches: int) -> str:
    """Of a method's rollouts, from the first batch. Empty if it takes none."""
    lines = float((episodes.step_lengths > 0).sum()) / episodes.count
    size = RunSize(batches, episodes.count, 1, episodes.max_tokens, lines)
    each = sum(count for count, times in method.extra_work(size).sampling if times == batches)
    if not each:
        return ""
    tokens = each * batches * float(episodes.lengths.float().mean()) / 2
    return (
        f"{type(method).__name__} will sample up to {each:,} rollouts for each batch of "
        f"{episodes.count} completions, which have {lines:.1f} steps on average. Over {batches:,} "
        f"batches that is {each * batches:,} rollouts, and roughly {tokens:,.0f} tokens."
    )


class Meter(TrainerCallback):
    """Times the method and the whole of each step, and saves a sample with each checkpoint."""

    def __init__(self, trainer: Any) -> None:
        self.trainer = trainer
        self.step_seconds = 0.0  # Both are for the whole run so far.
        self.method_seconds = 0.0
        self.step_began = 0.0

    @contextmanager
    def measuring(self, model: Any, metrics: dict[str, float]) -> Iterator[None]:
        """Adds the seconds, and every token that enters the model: prompts and padding too."""
        counts = []
        began = time.perf_counter()
        embeddings = model.get_input_embeddings()
        with embeddings.register_forward_pre_hook(lambda _, given: counts.append(given[0].numel())):
            yield
        seconds = time.perf_counter() - began
        self.method_seconds += seconds
        metrics["seconds"] = metrics.get("seconds", 0) + seconds
        metrics["model_tokens"] = metrics.get("model_tokens", 0) + sum(counts)

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self.step_began = time.perf_counter()

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.step_seconds += time.perf_counter() - self.step_began
        as_grpo = max(self.step_seconds - self.method_seconds, 1e-9)
        self.trainer.log_credit({"cost_multiple": self.step_seconds / as_grpo}, [])

    def on_save(self, args: Any, state: Any, *_: Any, **__: Any) -> None:
        if not (args.should_save and (sample := self.trainer.credit_sample())):
            return
        save_transcripts(
            Path(args.output_dir, f"checkpoint-{state.global_step}", SAMPLE_FILE), sample
        )
        if "wandb" in args.report_to:
            wandb = import_module("wandb")
            wandb.log({"credit/lens": wandb.Html(self.trainer.lens().page())})
        if "mlflow" in args.report_to:
            page = self.trainer.lens().page()
            import_module("mlflow").log_text(page, f"credit/lens-{state.global_step}.html")
