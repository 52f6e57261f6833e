"""Share work among the processes that `accelerate launch` starts.

Every process follows the same seeds and holds the whole batch. Each does its share of the
sampling, and the shares are added up, so a method never sees only part of a group.
"""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import psutil
import torch
import torch.distributed as dist
from torch import Tensor

_SHARING = ContextVar("sharing", default=False)


def usable_cores(gigabytes_each: float = 1) -> int:
    """All of them, as far as memory allows."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    fitting = int(psutil.virtual_memory().available / (gigabytes_each * 2**30))
    return max(1, min(cores or 1, fitting))


def launched() -> int:
    """How many processes are running this program."""
    return int(os.environ.get("WORLD_SIZE", 1))


def rank() -> int:
    """This process's number, from 0."""
    return int(os.environ.get("RANK", 0))


def sharers() -> int:
    return launched() if _SHARING.get() else 1


@contextmanager
def together(device: torch.device) -> Iterator[None]:
    """Share the work inside. Every process must enter, and do the same things in the same order."""
    if launched() > 1 and not dist.is_initialized():
        from accelerate import PartialState

        PartialState(cpu=device.type == "cpu")
    earlier = _SHARING.set(True)
    try:
        yield
    finally:
        _SHARING.reset(earlier)


def my_share(chunks: Iterable[Tensor]) -> list[Tensor]:
    return list(chunks)[rank() % sharers() :: sharers()]


def my_chunks(rows: Tensor, most: int) -> list[Tensor]:
    """This process's share of the rows, in chunks of at most `most`."""
    if not len(rows):
        return []
    return my_share(rows.split(min(most, math.ceil(len(rows) / sharers()))))


def add_up(*tensors: Tensor) -> None:
    """Replace each tensor with its sum over the processes. Booleans are joined by "or"."""
    if sharers() == 1:
        return
    for tensor in tensors:
        sent = tensor.long() if tensor.dtype == torch.bool else tensor
        sent = sent.to("cuda" if dist.get_backend() == "nccl" else "cpu").contiguous()
        dist.all_reduce(sent)
        tensor.copy_(sent)


def fill_rows(result: Tensor, most: int, work: Callable[[Tensor], Tensor]) -> Tensor:
    """Fill a tensor of zeros with `work(rows)`, at most `most` rows at a time. No gradient."""
    with torch.no_grad():
        for rows in my_chunks(torch.arange(len(result)), most):
            result[rows] = work(rows)
        add_up(result)
    return result


def agree_on_gradients(parameters: Iterable[Tensor]) -> None:
    """Average a gradient that every process computed. On GPUs, rounding would part their copies."""
    if sharers() > 1:
        gradients = [p.grad for p in parameters if p.grad is not None]
        add_up(*gradients)
        for gradient in gradients:
            gradient /= sharers()
