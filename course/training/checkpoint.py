"""A learner's whole state in one safetensors file, replaced atomically."""

import json
from dataclasses import asdict
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from course.credit import Cost
from course.errors import CourseError
from course.plumbing.files import require_readable, write_atomically
from course.plumbing.optimizers import load_moments, moments_of, under
from course.training.learner import Learner

CHECKPOINT_FORMAT = 1


def save_checkpoint(learner: Learner, path: Path) -> None:
    tensors = {f"method/{name}": value for name, value in learner.method.state_dict().items()}
    for name, value in tensors.items():
        if not isinstance(value, Tensor):
            raise CourseError(
                f"A method's `state_dict` must hold only tensors, but '{name.partition('/')[2]}' "
                f"is a {type(value).__name__}. Convert it there, and back in `load_state_dict`."
            )
    parameters = learner.policy.trainable()
    tensors |= {f"policy/{name}": parameter for name, parameter in parameters.items()}
    tensors |= {f"optimizer/{k}": v for k, v in moments_of(learner.optimizer, parameters).items()}
    metadata = {
        "format_version": str(CHECKPOINT_FORMAT),
        "cost": json.dumps(asdict(learner.cost)),
        "history": json.dumps(learner.history),
    }
    plain = {name: value.detach().cpu().contiguous() for name, value in tensors.items()}
    write_atomically(path, save(plain, metadata))


def load_checkpoint(learner: Learner, path: Path) -> None:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
            require_readable(path, int(metadata["format_version"]), CHECKPOINT_FORMAT)
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError) as error:
        raise CourseError(
            f"{path} is damaged ({error}). Restore it from a copy, or move it away to start again."
        ) from error

    weights, parameters = under("policy/", tensors), learner.policy.trainable()
    if {k: v.shape for k, v in weights.items()} != {k: v.shape for k, v in parameters.items()}:
        raise CourseError(f"{path} was saved from a different model. Resume with the same one.")
    learner.policy.load_state_dict(weights, strict=False)
    load_moments(learner.optimizer, parameters, under("optimizer/", tensors))
    learner.method.load_state_dict(under("method/", tensors))
    learner.cost = Cost(**json.loads(metadata["cost"]))
    learner.history = json.loads(metadata["history"])
