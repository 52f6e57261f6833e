"""Estimate a run's peak memory from the model's configuration, without loading its weights."""

from dataclasses import dataclass
from typing import Any

import torch

from course.policies.footprint import Footprint
from course.policies.loading import device_for, precision_for, with_adapter
from course.policies.sampler import rows_that_fit
from course.training.config import RunConfig
from course.training.workload import Workload

# Python with torch, transformers and TRL, measured on Linux. On a GPU: a guess at its own context.
PROGRAM_BYTES = {"cpu": 0.75e9, "mps": 0.75e9, "cuda": 0.6e9}
# An allocator leaves gaps between tensors. Measured on Linux with SmolLM2; on a GPU, a guess.
WITH_GAPS = {"cpu": 2.0, "mps": 1.5, "cuda": 1.5}
COPIES_OF_AN_ADAPTER = 4  # Its weights, their gradient and Adam's two moments, all in float32.


@dataclass(frozen=True)
class MemoryEstimate:
    """In bytes, if every reply runs to the length limit."""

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
    work, options = Workload.of(config), config.model_options
    place = torch.device(device) if device else device_for(config.model, options.get("device"))
    precision = precision_for(
        config.model, place, options.get("precision") or (device and "float32")
    )
    frozen, adapter = _count_weights(work.shape, options)
    size, extra = work.size, work.extra
    footprint, length = Footprint.of(work.shape, precision), work.prompt + size.reply

    def one_pass(rows: int, prompt: int, reply: int) -> int:
        rows = min(rows, footprint.rows_in_a_pass(place, prompt, reply))
        return rows * footprint.training_bytes(prompt, reply)

    training = max(
        one_pass(size.rows // config.settings.micro_batches, work.prompt, size.reply),
        one_pass(extra.second_policy_rows, work.prompt, size.reply),
        one_pass(extra.critic_rows, length, 0),  # A critic needs no logits.
    )
    most_sampled = max(episodes for episodes, _ in work.sampling_calls())
    sampled = min(most_sampled, rows_that_fit(footprint, place, length))
    sampling = sampled * footprint.sampling_bytes(length)
    if place.type != "cuda":  # Elsewhere the model shares its memory with the CPU.
        sampling += extra.vectors_for_a_token * size.rows * size.reply * footprint.width * 4
    return MemoryEstimate(
        device=place.type,
        precision=str(precision).removeprefix("torch."),
        program=PROGRAM_BYTES[place.type],
        weights=frozen * precision.itemsize,
        adapters=(1 + extra.adapters) * adapter * COPIES_OF_AN_ADAPTER * 4,
        sampling=sampling * WITH_GAPS[place.type],
        training=training * WITH_GAPS[place.type],
    )


def _count_weights(shape: Any, options: dict[str, Any]) -> tuple[int, int]:
    """The frozen weights and the adapter's, in a model that has shapes but no numbers."""
    from transformers import AutoModelForCausalLM

    with torch.device("meta"):
        base = AutoModelForCausalLM.from_config(shape, trust_remote_code=False)
        frozen = sum(p.numel() for p in base.parameters())
        rank, layers = options.get("lora_rank", 16), options.get("lora_layers", "all")
        adapted = with_adapter(base, rank, layers=layers)
    return frozen, sum(p.numel() for p in adapted.parameters() if p.requires_grad)
