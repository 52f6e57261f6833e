"""Estimate a run's work and peak memory from the model's configuration, without its weights."""

import random
from dataclasses import dataclass
from typing import Any

import torch

from course.credit import ExtraWork, RunSize, make_method
from course.credit.method import Method
from course.credit.traits import PASSES_WITH_A_GRADIENT
from course.errors import CourseError
from course.policies.causal_lm import completion_limit
from course.policies.chat import render_prompt
from course.policies.decoding import rows_that_fit
from course.policies.footprint import Footprint
from course.policies.loading import device_for, load_description, precision_for, with_adapter
from course.policies.weights import is_worth_packing
from course.tasks import SingleTurnTask, TextTask, make_task
from course.training.config import RunConfig


@dataclass(frozen=True)
class Workload:
    config: RunConfig
    method: Method
    shape: Any  # The model's configuration.
    prompt: int  # In tokens.
    size: RunSize

    @classmethod
    def of(cls, config: RunConfig) -> "Workload":
        task = make_task(config.task, **config.task_options)
        options = config.model_options
        if not isinstance(task, TextTask):
            raise CourseError("A tabular run needs next to no memory. Name a task in text.")
        thinking = options.get("thinking", False)
        shape, tokenizer = load_description(config.model, thinking)
        return cls(
            config=config,
            method=make_method(config.method, **config.method_options),
            shape=shape,
            prompt=_longest_prompt(tokenizer, task, thinking, options.get("briefed", True)),
            size=RunSize(
                steps=config.settings.steps,
                episodes=config.settings.batch_size,
                turns=1 if isinstance(task, SingleTurnTask) else getattr(task, "horizon", 1),
                completion=config.max_tokens or completion_limit(tokenizer, task, thinking),
            ),
        )

    @property
    def extra(self) -> ExtraWork:
        return self.method.extra_work(self.size)

    def sampling_calls(self) -> list[tuple[int, int]]:
        """Pairs of how many episodes are sampled together, and how often in the whole run."""
        evaluation = (self.config.eval_problems, 2)
        batches = (self.size.episodes, self.size.steps)
        return [evaluation, batches, *self.extra.sampling]

    def tokens_read(self) -> int:
        """Over the whole run, counting a token once for each pass that it takes, in either way."""
        size = self.size
        extra = self.extra
        passes = PASSES_WITH_A_GRADIENT * self.config.settings.updates_per_batch
        passes += bool(self.method.loss.beta or self.config.settings.tether) + extra.passes
        trained_on = size.steps * size.rows
        sampled = size.turns * sum(episodes * times for episodes, times in self.sampling_calls())
        rows = trained_on * passes + sampled + extra.rows_read_once
        return rows * (self.prompt + size.completion) + trained_on * extra.tokens_after_a_row


def _longest_prompt(tokenizer: Any, task: TextTask, thinking: bool, briefed: bool) -> int:
    firsts = [task.start(problem, random.Random(0)).prompt for problem in task.problems(16, seed=0)]
    longest = max(firsts, key=len)
    text = render_prompt(tokenizer, task, longest, thinking, briefed)
    history = getattr(task, "history", 0) * len(tokenizer.tokenize(longest))
    return len(tokenizer.tokenize(text)) + history


# Python with torch, transformers and TRL, measured on Linux. On a GPU: a guess at its own context.
PROGRAM_BYTES = {"cpu": 0.75e9, "mps": 0.75e9, "cuda": 0.6e9}
# An allocator leaves gaps between tensors. Measured on Linux with SmolLM2; on a GPU, a guess.
WITH_GAPS = {"cpu": 2.0, "mps": 1.5, "cuda": 1.5}
COPIES_OF_AN_ADAPTER = 4  # Its weights, their gradient and Adam's two moments, all in float32.


@dataclass(frozen=True)
class MemoryEstimate:
    """In bytes, if every completion runs to the length limit."""

    device: str
    precision: str
    program: float
    weights: float
    adapters: float
    sampling: float
    training: float

    @property
    def peak(self) -> float:
        """Sampling has ended before training begins, so only the larger of the two counts."""
        return self.program + self.weights + self.adapters + max(self.sampling, self.training)


def estimate_memory(config: RunConfig, device: str | None = None) -> MemoryEstimate:
    """For the run's own device, or for `device`, which need not be present.

    For one that is named here, the precision is float32 unless the run names another.
    """
    work = Workload.of(config)
    options = config.model_options
    place = torch.device(device) if device else device_for(config.model, options.get("device"))
    precision = precision_for(
        config.model, place, options.get("precision") or (device and "float32")
    )
    frozen, adapter = _count_weights(work.shape, options)
    size = work.size
    extra = work.extra
    footprint = Footprint.of(work.shape, precision)
    length = work.prompt + size.completion

    def one_pass(rows: int, prompt: int, completion: int) -> int:
        rows = min(rows, footprint.rows_in_a_pass(place, prompt, completion))
        return rows * footprint.training_bytes(prompt, completion)

    training = max(
        one_pass(size.rows // config.settings.micro_batches, work.prompt, size.completion),
        one_pass(extra.second_policy_rows, work.prompt, size.completion),
        one_pass(extra.critic_rows, length, 0),  # A critic needs no logits.
    )
    most_sampled = max(episodes for episodes, _ in work.sampling_calls())
    sampled = min(most_sampled, rows_that_fit(footprint, place, length))
    sampling = sampled * footprint.sampling_bytes(length) * WITH_GAPS[place.type]
    if is_worth_packing(place, precision, frozen):
        sampling += frozen * precision.itemsize
    if place.type != "cuda":  # Elsewhere the model shares its memory with the CPU.
        sampling += (
            extra.vectors_for_a_token
            * size.rows
            * size.completion
            * footprint.width
            * 4
            * WITH_GAPS[place.type]
        )
    return MemoryEstimate(
        device=place.type,
        precision=str(precision).removeprefix("torch."),
        program=PROGRAM_BYTES[place.type],
        weights=frozen * precision.itemsize,
        adapters=(1 + extra.adapters) * adapter * COPIES_OF_AN_ADAPTER * 4,
        sampling=sampling,
        training=training * WITH_GAPS[place.type],
    )


def _count_weights(shape: Any, options: dict[str, Any]) -> tuple[int, int]:
    """The frozen weights and the adapter's, in a model that has shapes but no numbers."""
    from transformers import AutoModelForCausalLM

    with torch.device("meta"):
        base = AutoModelForCausalLM.from_config(shape, trust_remote_code=False)
        frozen = sum(p.numel() for p in base.parameters())
        rank = options.get("lora_rank", 16)
        layers = options.get("lora_layers", "all")
        adapted = with_adapter(base, rank, layers=layers)
    return frozen, sum(p.numel() for p in adapted.parameters() if p.requires_grad)
