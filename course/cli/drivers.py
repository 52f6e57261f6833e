"""Why torch sees no CUDA GPU, and the command that fixes it."""

import os
import re
import shutil
import subprocess
import sys

import torch

# The oldest driver for each major version of CUDA that torch is built for.
OLDEST_DRIVERS = {12: 525, 13: 580}


def why_no_cuda() -> str:
    if not (program := shutil.which("nvidia-smi")):
        return "No NVIDIA GPU was found."
    query = [program, "--query-gpu=driver_version", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, timeout=60)
    if not (version := re.match(r"[0-9]+", answer.stdout)):
        return "NVIDIA's driver finds no GPU. If there is one, restart, and then run nvidia-smi."
    driver, built_for = int(version[0]), torch.version.cuda
    needed = OLDEST_DRIVERS.get(int(built_for.split(".")[0]), 0) if built_for else 0
    if driver < min(OLDEST_DRIVERS.values()):
        return f"The NVIDIA driver, {driver}, is too old for any build of this torch. Update it."
    if not built_for:
        return f"There is an NVIDIA GPU, but this torch is built for the CPU. Run: {_reinstall()}"
    if driver < needed:
        return (
            f"The NVIDIA driver, {driver}, is too old for this torch, whose CUDA {built_for} needs "
            f"{needed}. Update it, or take the torch that suits it: {_reinstall()}"
        )
    if (shown := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return f"CUDA_VISIBLE_DEVICES is '{shown}', which hides the GPU. Unset it."
    return f"The NVIDIA driver, {driver}, is new enough, but CUDA does not start. Restart."


def _reinstall() -> str:
    """uv reads the driver's version, and picks the build of torch for it."""
    python, release = f'"{sys.executable}"', torch.__version__.partition("+")[0]
    return (
        f"{python} -m pip install uv && {python} -m uv pip install --python {python} "
        f"--torch-backend auto --reinstall-package torch torch=={release}"
    )
