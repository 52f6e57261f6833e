"""`course doctor`: check the installation, and say how to fix what is wrong."""

import sys
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

from course.errors import CourseError
from course.plumbing.profiles import current_profile

if TYPE_CHECKING:
    from course.training.config import RunConfig

REINSTALL = (
    "Delete the .venv folder and run `python run.py doctor` to install afresh. "
    "In an environment of your own, install the course again with pip."
)


def _packages() -> str:
    from packaging.requirements import Requirement

    problems = []
    needed = [
        r for r in map(Requirement, metadata.requires("credit-where-due") or []) if not r.marker
    ]
    for requirement in needed:
        try:
            found = metadata.version(requirement.name)
        except metadata.PackageNotFoundError:
            problems.append(f"{requirement.name} is missing")
            continue
        if not requirement.specifier.contains(found, prereleases=True):
            problems.append(f"{requirement.name} is {found}, not {requirement.specifier}")
    if problems:
        raise CourseError(f"{'; '.join(problems)}. {REINSTALL}")
    return f"all {len(needed)} are in their tested ranges"


def _device() -> str:
    import torch

    from course.cli.drivers import why_no_cuda

    if torch.cuda.is_available():
        return f"torch {torch.__version__} with {torch.cuda.get_device_name()}"
    if torch.backends.mps.is_available():
        return f"torch {torch.__version__} with Apple's MPS"
    reason = why_no_cuda()
    if current_profile().name == "gpu":
        raise CourseError(f"COURSE_PROFILE is gpu, but torch is on the CPU. {reason}")
    return f"torch {torch.__version__} on the CPU. {reason}"


def _kernel() -> str:
    from jupyter_client.kernelspec import KernelSpecManager

    spec = KernelSpecManager().get_kernel_spec("python3")
    program = Path(spec.argv[0])
    if program.is_absolute() and program.parent != Path(sys.executable).parent:
        raise CourseError(
            f"The python3 kernel in {spec.resource_dir} runs another Python. "
            f"Run: {sys.executable} -m ipykernel install --sys-prefix"
        )
    return "the python3 kernel runs this environment"


def _widgets() -> str:
    from jupyter_core.paths import jupyter_path

    folders = jupyter_path("labextensions", "@jupyter-widgets", "jupyterlab-manager")
    if not any(Path(folder).is_dir() for folder in folders):
        raise CourseError(f"JupyterLab's widget extension is missing. {REINSTALL}")
    return "JupyterLab has its widget extension"


def _training() -> str:
    from course.policies.hardware import choose_device
    from course.training.config import make_config

    place = {"device": choose_device().type}
    config = make_config("grpo", steps=1, task_options={"length": 2}, model_options=place)
    config.train(config.build())
    return "the tiny Qwen3 takes a step through TRL"


CHECKS: dict[str, Callable[[], str]] = {
    "profile": lambda: current_profile().name,
    "packages": _packages,
    "device": _device,
    "kernel": _kernel,
    "widgets": _widgets,
    "training": _training,
}


def examine() -> bool:
    """Print one line for each check, and return whether all passed."""
    healthy = True
    for name, check in CHECKS.items():
        try:
            print(f"ok    {name}: {check()}", flush=True)
        except Exception as error:  # A broken installation can raise anything.
            known = isinstance(error, CourseError)
            advice = str(error) if known else f"{type(error).__name__}: {error}. {REINSTALL}"
            print(f"FAIL  {name}: {advice}", flush=True)
            healthy = False
    return healthy


def report_memory(config: "RunConfig") -> bool:
    """Print the estimate for a run, and return whether it fits this machine."""
    import psutil
    import torch

    from course.training.estimates import estimate_memory

    need = estimate_memory(config)
    print(f"{config.method} on {config.task} with {config.model}: {need.device}, {need.precision}")
    parts = {
        "the program": need.program,
        "weights": need.weights,
        "adapters and Adam": need.adapters,
        "while sampling": need.sampling,
        "or while training": need.training,
    }
    for name, size in parts.items():
        print(f"      {name:<18}{size / 1e9:6.1f} GB")
    free = (
        torch.cuda.mem_get_info()[0] if need.device == "cuda" else psutil.virtual_memory().available
    )
    fits = need.peak <= free
    print(
        f"{'ok  ' if fits else 'FAIL'}  memory: an estimated {need.peak / 1e9:.1f} GB at the peak, "
        f"with {free / 1e9:.1f} GB free"
    )
    if not fits:
        print("      Try COURSE_WORKING_MEMORY=1, --precision bfloat16, or a smaller model.")
    if need.device == "cpu":
        on_gpu = estimate_memory(config, "cuda")
        print(
            f"      On a CUDA GPU in {on_gpu.precision}, an estimated {on_gpu.peak / 1e9:.1f} GB."
        )
    return fits
