"""A learner's whole state in one safetensors file, replaced atomically."""

import json
from dataclasses import asdict
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from course.credit import Cost
from course.credit.method import Method
from course.errors import CourseError
from course.plumbing.files import require_readable, write_atomically
from course.plumbing.optimizers import load_moments, moments_of, under
from course.training.learner import Learner

CHECKPOINT_FORMAT = 1


def _state_of(method: Method) -> dict[str, Tensor]:
    state = method.state_dict()
    for name, value in state.items():
        if not isinstance(value, Tensor):
            raise CourseError(
                f"A method's `state_dict` must hold only tensors, but '{name}' "
                f"is a {type(value).__name__}. Convert it there, and back in `load_state_dict`."
            )
    return {f"method/{name}": value for name, value in state.items()}


def _write(path: Path, tensors: dict[str, Tensor], **metadata: str) -> None:
    plain = {name: value.detach().cpu().contiguous() for name, value in tensors.items()}
    write_atomically(path, save(plain, {"format_version": str(CHECKPOINT_FORMAT), **metadata}))


def _read(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
            require_readable(path, int(metadata["format_version"]), CHECKPOINT_FORMAT)
            return {name: file.get_tensor(name).clone() for name in file.keys()}, metadata  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError) as error:
        raise CourseError(
            f"{path} is damaged ({error}). Restore it from a copy, or move it away to start again."
        ) from error


def save_method(method: Method, path: Path) -> None:
    """For a TRL script, whose own checkpoint has the rest."""
    _write(path, _state_of(method), method=type(method).__name__)


def load_method(method: Method, path: Path) -> None:
    tensors, metadata = _read(path)
    if metadata["method"] != type(method).__name__:
        raise CourseError(
            f"{path.parent} was trained with {metadata['method']}, not {type(method).__name__}. "
            "Resume with that method, or give its model to a new trainer."
        )
    method.load_state_dict(under("method/", tensors))


def save_checkpoint(learner: Learner, path: Path) -> None:
    tensors = _state_of(learner.method)
    parameters = learner.policy.trainable()
    tensors |= {f"policy/{name}": parameter for name, parameter in parameters.items()}
    tensors |= {f"optimizer/{k}": v for k, v in moments_of(learner.optimizer, parameters).items()}
    _write(
        path, tensors, cost=json.dumps(asdict(learner.cost)), history=json.dumps(learner.history)
    )


def steps_in(path: Path) -> int:
    return len(json.loads(_read(path)[1]["history"]))


def load_checkpoint(learner: Learner, path: Path) -> None:
    tensors, metadata = _read(path)
    weights = under("policy/", tensors)
    parameters = learner.policy.trainable()
    if {k: v.shape for k, v in weights.items()} != {k: v.shape for k, v in parameters.items()}:
        raise CourseError(f"{path} was saved from a different model. Resume with the same one.")
    learner.policy.load_state_dict(weights, strict=False)
    load_moments(learner.optimizer, parameters, under("optimizer/", tensors))
    learner.method.load_state_dict(under("method/", tensors))
    learner.cost = Cost(**json.loads(metadata["cost"]))
    learner.history = json.loads(metadata["history"])
