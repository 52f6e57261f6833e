"""The benchmarks' own instruments. No test here depends on a time."""

import pytest
import torch

from course.cli.bench import gpu_check
from course.cli.bench.random_model import save_random_qwen3
from course.cli.bench.rollouts import same_values
from course.cli.bench.scaling import LiveBytes
from course.errors import CourseError
from course.policies.footprint import QWEN3_06B


def test_the_memory_meter_counts_what_is_alive_at_once():
    given = torch.zeros(1000)
    with LiveBytes() as memory:
        for _ in range(5):
            (given.view(10, 100) + 1).add_(1)
    assert (memory.peak, memory.now) == (4000, 0)


def test_the_distribution_check_notices_a_small_shift():
    draws = torch.rand(3, 80, 54, generator=torch.Generator().manual_seed(0))
    first, same, shifted = (draws < torch.tensor([0.4, 0.4, 0.5])[:, None, None]).float()
    assert same_values(first, shifted) < 0.001 < same_values(first, same)


def test_the_gpu_check_passes_every_method_and_notices_one_that_does_not_train(
    tmp_path, monkeypatch
):
    small = {"vocab_size": 2000, "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
    save_random_qwen3(tmp_path, QWEN3_06B | small | {"head_dim": 8})
    monkeypatch.setitem(gpu_check.SIZES, "max_tokens", 12)
    for method in gpu_check.METHOD_OPTIONS:
        assert min(gpu_check.check_method(method, str(tmp_path))) > 0
    monkeypatch.setitem(gpu_check.SIZES, "learning_rate", 0)
    with pytest.raises(CourseError, match="did not move"):
        gpu_check.check_method("grpo", str(tmp_path))
