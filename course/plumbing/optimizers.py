"""Adam as both the policy and a critic use it, with its moments saved by parameter name."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import torch
from torch import Tensor

from course.errors import CourseError
from course.plumbing.processes import agree_on_gradients

ADAM_BETAS = (0.9, 0.99)


def make_adam(parameters: Iterable[Tensor], rate: float, decay: float = 0.0) -> torch.optim.Adam:
    return torch.optim.AdamW(parameters, rate, ADAM_BETAS, weight_decay=decay, foreach=True)


def moments_of(optimizer: torch.optim.Adam, parameters: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Each moment under the key "parameter/moment". There are none before the first step."""
    return {
        f"{name}/{moment}": value
        for name, parameter in parameters.items()
        for moment, value in optimizer.state.get(parameter, {}).items()
    }


def load_moments(
    optimizer: torch.optim.Adam, names: Iterable[str], saved: Mapping[str, Tensor]
) -> None:
    """Restore what `moments_of` returned. `names` are in the optimiser's order."""
    moments = {i: under(f"{name}/", saved) for i, name in enumerate(names)}
    state = {i: found for i, found in moments.items() if found}
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The tensors whose keys start with `prefix`, keyed by the rest."""
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


def descend(
    optimizer: torch.optim.Optimizer, losses: Iterable[Tensor], max_grad_norm: float = 1.0
) -> float:
    """One update on the sum of some losses. From a generator, one is in memory at a time."""
    parameters = [p for group in optimizer.param_groups for p in group["params"]]
    optimizer.zero_grad()
    total = 0.0
    for loss in losses:
        loss.backward()
        total += loss.item()
    agree_on_gradients(parameters)
    if not torch.nn.utils.clip_grad_norm_(parameters, max_grad_norm).isfinite():
        raise CourseError(
            "A supervised loss has a gradient that is not finite. Lower its learning rate."
        )
    optimizer.step()
    return total


def fit(
    optimizer: torch.optim.Optimizer,
    losses_at: Callable[[int], Iterable[Tensor]],
    learning_rates: Iterable[float],
) -> Iterator[float]:
    """The supervised loop: an update at each of the learning rates. It yields each one's loss."""
    for step, learning_rate in enumerate(learning_rates):
        optimizer.param_groups[0]["lr"] = learning_rate
        yield descend(optimizer, losses_at(step))
