"""A method's run on a pretrained model: made now on a GPU, or read from a recording."""

import json
import platform
import tempfile
import zlib
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import psutil
import torch

from course.credit import METHODS
from course.errors import CourseError, one_of
from course.experiments.inspection import CreditSample, inspect_credit
from course.plumbing.files import DATA, library_versions, read_versioned_json
from course.plumbing.profiles import current_profile, pretrained_model
from course.policies import LanguagePolicy
from course.policies.hardware import choose_device, memory_advice
from course.training.assessment import Assessment, Estimate, assess
from course.training.config import RunConfig, make_config
from course.training.runs import load_run, run_training

PRETRAINED_FORMAT = 1
PRETRAINED_RECORDINGS = DATA / "pretrained"
_CURVE = ("step", "success", "episodes", "generated_tokens", "scored_tokens", "grad_norm")
_OF_SOME_METHODS = ("explained_variance", "pairs", "pairs_in_order", "held_out_accuracy")
SMOKE_SETTINGS: dict[str, Any] = {"steps": 1, "prompts": 1, "group_size": 2, "max_tokens": 3}
SMOKE_OPTIONS: dict[str, dict[str, Any]] = {
    "vineppo": {"rollouts": 1, "step_cap": 0},
    "agentprm": {"problems": 1, "updates": 1},
}


@dataclass(frozen=True, eq=False)
class PretrainedRun:
    config: dict[str, Any]
    machine: str
    versions: dict[str, str]
    seconds: float  # Of training.
    curve: dict[str, list[float]]  # The metrics of each step's own batch.
    before: Assessment
    after: Assessment
    sample: CreditSample
    warm_up: dict[str, Any] | None = None
    command: str | None = None  # That rebuilds it, if it is a recording.
    repeats: tuple[Assessment, ...] = ()  # As `after`, for the same run on further seeds.

    def gains(self) -> list[Estimate]:
        """In held-out success, for each seed."""
        return [after.gain_over(self.before) for after in (self.after, *self.repeats)]

    def to_dict(self) -> dict[str, Any]:
        both = {"before": self.before.to_dict(), "after": self.after.to_dict()}
        repeats = [after.to_dict() for after in self.repeats]
        return {"format_version": PRETRAINED_FORMAT, **asdict(self), **both, "repeats": repeats}


def load_pretrained_run(method: str, folder: Path = PRETRAINED_RECORDINGS) -> PretrainedRun:
    path = folder / f"{one_of('method', method, METHODS)}.json"
    if not path.exists():
        known = ", ".join(sorted(found.stem for found in folder.glob("*.json")))
        raise CourseError(f"No pretrained run of {method} is recorded. Choose from: {known}.")
    saved = read_versioned_json(path, PRETRAINED_FORMAT)
    del saved["format_version"]
    saved |= {name: Assessment.from_dict(saved[name]) for name in ("before", "after")}
    saved["repeats"] = tuple(map(Assessment.from_dict, saved.get("repeats", ())))
    saved["sample"] = CreditSample(**saved["sample"])
    return PretrainedRun(**saved)


def train_and_assess(
    config: RunConfig,
    out: Path,
    problems: int = 128,
    samples: int = 4,
    rollouts: int = 64,
    *,
    before: Assessment | None = None,
    progress: bool = True,
) -> PretrainedRun:
    """Finish the run in `out`, then measure it. Pass `before` if the start is already measured."""
    summary = run_training(config, out, progress=progress)
    learner = load_run(out, config.model_options.get("device"))
    task, policy = learner.task, learner.policy
    assert isinstance(policy, LanguagePolicy)
    with memory_advice(policy.device):
        with policy.as_reference():
            before = before or assess(task, policy, problems, samples)
        after, sample = assess(task, policy, problems, samples), inspect_credit(learner, rollouts)
    names = [name for name in _CURVE + _OF_SOME_METHODS if name in learner.history[0]]
    return PretrainedRun(
        config=config.to_dict(),
        machine=_machine(policy),
        versions=library_versions(),
        seconds=summary["seconds"],
        curve={
            name: [round(row[name], 5) for row in learner.history if name in row] for name in names
        },
        before=before,
        after=after,
        sample=sample,
    )


def _machine(policy: LanguagePolicy) -> str:
    device, precision = policy.device, str(policy.model.dtype).removeprefix("torch.")
    threads = torch.get_num_threads()
    cpu = f"{threads} thread{'s' * (threads > 1)} of an {platform.machine()} CPU"
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "an Apple GPU"
    return f"{cpu if device.type == 'cpu' else name} under {platform.system()}, in {precision}"


def pretrained_run(method: str, task: str) -> PretrainedRun:
    """Train `COURSE_MODEL` at the defaults if the profile asks, or else load the recording."""
    profile = current_profile()
    if not profile.trains_pretrained:
        return load_pretrained_run(method)
    if not profile.full_size:
        config = smoke_config(method, task)
        return train_and_assess(config, run_folder(config), 2, 2, 2, progress=False)
    require_gpu()
    config = make_config(method, task, pretrained_model())
    use_every_core()
    return train_and_assess(config, run_folder(config), config.eval_problems)


def require_gpu() -> None:
    if choose_device().type == "cpu":
        raise CourseError(
            "COURSE_PROFILE is gpu, but torch sees no GPU. Run `course doctor` to find out why, or "
            "unset it to see the recorded run. Chapter 15 has a route for a CPU."
        )


def run_folder(config: RunConfig) -> Path:
    """Running a cell again resumes its run. Any change of settings starts another beside it."""
    return folder_for(f"{config.method}-{config.task}", config.to_dict())


def folder_for(name: str, recipe: object) -> Path:
    code = zlib.crc32(json.dumps(recipe, sort_keys=True).encode())
    return Path("runs" if current_profile().full_size else _scratch().name) / f"{name}-{code:08x}"


@cache
def _scratch() -> tempfile.TemporaryDirectory:
    """Deleted when Python exits."""
    return tempfile.TemporaryDirectory()


def use_every_core() -> None:
    """The chapters keep to one thread, which suits only the tiny models."""
    torch.set_num_threads(psutil.cpu_count(logical=False) or 1)


def smoke_config(method: str, task: str) -> RunConfig:
    """The least work on a pretrained model that reaches every line."""
    return make_config(
        method,
        task,
        pretrained_model(),
        task_options={"horizon": 2} if task == "text_world" else {},
        method_options=SMOKE_OPTIONS.get(method),
        model_options={"briefed": False},
        eval_problems=1,
        **SMOKE_SETTINGS,
    )
