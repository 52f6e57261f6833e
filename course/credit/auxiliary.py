"""A model that a method trains beside the policy, such as a critic."""

import copy
from typing import Any

from torch import Tensor

from course.credit.context import Context
from course.credit.method import Method
from course.credit.traits import ExtraWork, RunSize
from course.plumbing.optimizers import descend, load_moments, make_adam, moments_of, under
from course.policies import LanguagePolicy, Policy
from course.policies.tiny import SMALL_MODEL_WIDTH


class AuxiliaryModel:
    """A model with an optimiser of its own. A checkpoint holds both, under `prefix`."""

    def __init__(self, model: Any, learning_rate: float, prefix: str = "companion/") -> None:
        self.model = model
        self.prefix = prefix
        self.weights = {name: w for name, w in model.named_parameters() if w.requires_grad}
        self.optimizer = make_adam(self.weights.values(), learning_rate)

    def learn(self, loss: Tensor) -> float:
        return descend(self.optimizer, [loss])

    def state_dict(self) -> dict[str, Tensor]:
        state = {name: weight.detach() for name, weight in self.weights.items()}
        state |= moments_of(self.optimizer, self.weights)
        return {self.prefix + name: value for name, value in state.items()}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        own = under(self.prefix, state)
        self.model.load_state_dict({name: own[name] for name in self.weights}, strict=False)
        load_moments(self.optimizer, self.weights, own)


def learning_rate_for(policy: Policy) -> float:
    """Adam's learning rate for a second copy of this policy."""
    if not isinstance(policy, LanguagePolicy):
        return 0.1
    return 1e-3 if policy.model.config.hidden_size <= SMALL_MODEL_WIDTH else 1e-4


class WithAuxiliaryModel(Method):
    """Set `auxiliary` in `prepare`, and it is saved and restored."""

    auxiliary: AuxiliaryModel

    def state_dict(self) -> dict[str, Tensor]:
        return self.auxiliary.state_dict()

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.auxiliary.load_state_dict(state)


class WithSecondPolicy(WithAuxiliaryModel):
    """Its auxiliary model is a copy of the policy, whose log-ratios are the credit."""

    needs_float32 = True  # For many steps, they are smaller than the rounding of bfloat16.

    def extra_work(self, size: RunSize) -> ExtraWork:
        return ExtraWork(adapters=1, second_policy_rows=size.rows)

    def prepare(self, context: Context) -> None:
        self.auxiliary = AuxiliaryModel(twin_of(context.policy), learning_rate_for(context.policy))


def twin_of(policy: Policy) -> Policy:
    """A second policy to train. It shares the frozen weights, and so adds only an adapter."""
    shared: dict[int, object] = {id(p): p for p in policy.parameters() if not p.requires_grad}
    if not isinstance(policy, LanguagePolicy):
        return copy.deepcopy(policy, shared)
    shared |= {id(policy.tokenizer): policy.tokenizer, id(policy.engine): policy.engine}
    twin = copy.deepcopy(policy, shared)
    # TRL gives a model a forward of its own, and a copy of that would still run the first model.
    vars(getattr(twin.model, "get_base_model", lambda: twin.model)()).pop("forward", None)
    return twin
