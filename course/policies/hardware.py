"""Choose a device and a precision, and explain a shortage of memory."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch

from course.errors import CourseError, look_up, one_of

DEVICES = ("cuda", "mps", "cpu")
PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}
# Gigabytes for one pass through the model, on top of its weights. A GPU is assumed to have 16.
WORKING_MEMORY = {"cuda": 6.0, "mps": 2.0, "cpu": 2.0}


def _is_present(kind: str) -> bool:
    if kind == "cuda":
        return torch.cuda.is_available()
    return kind == "cpu" or torch.backends.mps.is_available()


def choose_device(wanted: str | None = None) -> torch.device:
    """The best one present, unless one is named."""
    kind = next(filter(_is_present, DEVICES)) if wanted is None else wanted
    kind = one_of("device", kind, DEVICES)
    if not _is_present(kind):
        raise CourseError(
            f"This torch ({torch.__version__}) sees no {kind} device. Run `course doctor` to find "
            "out why, or use the CPU with a small model and --device cpu."
        )
    if kind == "cuda":  # Under `accelerate launch`, each process has a GPU of its own.
        return torch.device(kind, int(os.environ.get("LOCAL_RANK", 0)))
    return torch.device(kind)


def choose_precision(device: torch.device, wanted: str | None = None) -> torch.dtype:
    """bfloat16 on GPUs from Ampere on. Older ones, such as the T4, only emulate it."""
    if wanted is not None:
        return look_up("precision", wanted, PRECISIONS)
    is_native = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
    return torch.bfloat16 if is_native else torch.float32


def working_bytes(device: torch.device) -> float:
    """Batches are cut into passes that fit this. It changes speed, and results only by rounding."""
    chosen = os.environ.get("COURSE_WORKING_MEMORY") or WORKING_MEMORY[device.type]
    try:
        if 0 < (gigabytes := float(chosen)) < 1e6:
            return 1e9 * gigabytes
    except ValueError:
        pass
    raise CourseError(
        f"COURSE_WORKING_MEMORY must be a number of gigabytes, such as 1.5, but it is '{chosen}'."
    )


def return_freed_memory() -> None:
    """Linux's allocator keeps what passes of other sizes have left, which can come to gigabytes."""
    if sys.platform == "linux" and hasattr(library := ctypes.CDLL(None), "malloc_trim"):
        library.malloc_trim(0)


@contextmanager
def memory_advice(device: torch.device) -> Iterator[None]:
    """Turn running out of memory into a message with the next thing to try."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        # Only CUDA has an error of its own. The other allocators say it in words.
        phrases = ("out of memory", "can't allocate memory", "not enough memory")
        is_shortage = isinstance(error, torch.OutOfMemoryError | MemoryError)
        if not (is_shortage or any(phrase in str(error).lower() for phrase in phrases)):
            raise
        raise CourseError(
            f"The {device.type} device ran out of memory. Set COURSE_WORKING_MEMORY="
            f"{working_bytes(device) / 2e9:g} to halve the size of each pass, and run the same "
            "command again: it resumes from its last checkpoint. If that is not enough, start a "
            "run with --precision bfloat16, a lower --max-tokens or a smaller model. "
            "`course doctor --model M --method X` estimates what a run needs."
        ) from error


def use_every_core() -> None:
    """The chapters keep to one thread, which suits only the tiny models."""
    torch.set_num_threads(psutil.cpu_count(logical=False) or 1)


def require_gpu(asked_by: str) -> None:
    if choose_device().type == "cpu":
        raise CourseError(
            f"{asked_by}, but torch sees no GPU. Run `course doctor` to find out why, or choose a "
            "route that needs none."
        )
