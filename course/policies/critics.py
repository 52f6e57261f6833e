"""Critics: learned estimates of the value of the state just before each token."""

import copy
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn

from course.episodes import Episodes, PerToken
from course.plumbing.seeding import seeded
from course.policies.base import Policy
from course.policies.batches import distinct_rows, model_inputs, read_in_passes
from course.policies.language import LanguagePolicy
from course.policies.tabular import TabularPolicy
from course.policies.tiny import SMALL_MODEL_WIDTH, adapts_only_the_last_mlp


class Critic(nn.Module, ABC):
    learning_rate: float  # A rate for Adam that suits this kind of critic.
    rows_at_once = 1024  # Larger batches are read in pieces.

    @abstractmethod
    def forward(self, episodes: Episodes) -> PerToken:
        """Values with a gradient, and zero on padding."""

    def rows_in_a_pass(self, episodes: Episodes) -> int:
        return self.rows_at_once

    def trainable(self) -> dict[str, nn.Parameter]:
        return {name: value for name, value in self.named_parameters() if value.requires_grad}


class TableCritic(Critic):
    """One number for each state. It does not know how much time is left."""

    learning_rate = 0.03

    def __init__(self, states: int, seen_as: Tensor | None = None) -> None:
        super().__init__()
        self.seen_as = torch.arange(states) if seen_as is None else seen_as
        self.table = nn.Parameter(torch.zeros(states))

    def forward(self, episodes: Episodes) -> PerToken:
        return self.table[self.seen_as[episodes.states]] * episodes.mask


class LanguageCritic(Critic):
    """The policy's transformer with a LoRA adapter of its own, and a linear value head.

    The frozen weights are shared with the policy, so the critic adds only an adapter to memory.
    With `head_only`, the adapter is frozen too.
    """

    def __init__(self, policy: LanguagePolicy, head_only: bool = False) -> None:
        super().__init__()
        body = policy.model.get_decoder()
        width = policy.model.config.hidden_size
        self.body = copy.deepcopy(
            body, {id(p): p for p in body.parameters() if not p.requires_grad}
        )
        if adapts_only_the_last_mlp(policy.model):
            _adapt_the_other_layers(self.body, policy.model.active_peft_config)
        if head_only:
            self.body.requires_grad_(False)
        # No sigmoid, as in the usual implementations, so a value can stray outside [0, 1].
        self.weight = nn.Parameter(torch.zeros(width, device=policy.model.device))
        self.bias = nn.Parameter(torch.zeros((), device=policy.model.device))
        self.footprint = policy.footprint
        self.is_small = width <= SMALL_MODEL_WIDTH
        self.learning_rate = 1e-3 if self.is_small else 1e-4
        self.rows_at_once = 64

    def rows_in_a_pass(self, episodes: Episodes) -> int:
        return min(self.rows_at_once, self._rows_that_fit(episodes))

    def _rows_that_fit(self, episodes: Episodes) -> int:
        assert episodes.prompt_ids is not None
        tokens = episodes.prompt_ids.shape[1] + episodes.tokens.shape[1]
        return self.footprint.rows_in_a_pass(self.bias.device, tokens, 0)

    def features(self, episodes: Episodes) -> Float[Tensor, "rows time width"]:
        """The transformer's last hidden state just before each token of the completions."""
        assert episodes.prompt_ids is not None and episodes.prompt_mask is not None
        tokens = episodes.tokens * episodes.mask
        inputs = model_inputs(episodes.prompt_ids, episodes.prompt_mask, tokens, self.bias.device)
        hidden = self.body(**inputs, use_cache=False).last_hidden_state
        # Under a `device_map` the last layer is on another device than the first.
        return hidden[:, -tokens.shape[1] :].to(self.weight.device, torch.float32)

    def forward(self, episodes: Episodes) -> PerToken:
        size = self._rows_that_fit(episodes)
        if self.is_small:  # Looking for equal rows would cost more than reading them.
            return read_in_passes(self._values, episodes, size)
        firsts, places = distinct_rows(episodes)
        return read_in_passes(self._values, episodes.select(firsts), size)[places]

    def _values(self, episodes: Episodes) -> PerToken:
        values = self.features(episodes) @ self.weight + self.bias
        return values.cpu() * episodes.mask


def _adapt_the_other_layers(body: nn.Module, lora: Any) -> None:
    """A value depends on the whole text so far, which the last MLP alone could not gather."""
    from peft import inject_adapter_in_model

    plain = [
        name
        for name, module in body.named_modules()
        if isinstance(module, nn.Linear) and name.endswith("_proj")
    ]
    with seeded(0):
        inject_adapter_in_model(replace(lora, target_modules=plain, task_type=None), body)


def make_critic(policy: Policy) -> Critic:
    if isinstance(policy, TabularPolicy):
        return TableCritic(len(policy.reference_table), policy.seen_as)
    assert isinstance(policy, LanguagePolicy)
    return LanguageCritic(policy)
