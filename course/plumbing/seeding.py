"""Seed torch for a few lines, and leave every other random draw as it would have been."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Only the CPU's generator. `torch.manual_seed` would give every process's GPU one seed."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(seed))
        yield
