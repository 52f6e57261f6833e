"""Adam as both the policy and a critic use it, with its moments saved by parameter name."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor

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
