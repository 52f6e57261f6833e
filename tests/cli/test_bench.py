"""The benchmarks' own instruments. No test here depends on a time."""

import torch

from course.cli.bench.rollouts import same_values
from course.cli.bench.scaling import LiveBytes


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
