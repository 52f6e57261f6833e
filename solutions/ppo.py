"""PPO's advantages for grpo.py: a critic, and generalised advantage estimation."""

import copy

import grpo
import torch
import torch.nn.functional as F
from torch import Tensor, nn


def td_errors(rewards: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """rewards: (rows,). values, mask: (rows, time). The padding holds junk: return 0 there."""
    next_values = F.pad(values[:, 1:], (0, 1))
    goes_on = F.pad(mask[:, 1:], (0, 1)).bool()
    following = torch.where(goes_on, next_values, rewards[:, None])
    errors = following - values
    return errors * mask


def gae(rewards: Tensor, values: Tensor, mask: Tensor, lam: float) -> Tensor:
    """The arguments are as in `td_errors`. Return (rows, time)."""
    estimates = td_errors(rewards, values, mask)
    for t in reversed(range(estimates.shape[1] - 1)):
        estimates[:, t] += lam * estimates[:, t + 1]
    return estimates


class Critic(nn.Module):
    def __init__(self, policy: nn.Module) -> None:
        super().__init__()
        self.body = copy.deepcopy(policy.get_decoder())  # The model without its output layer.
        self.head = nn.Linear(policy.config.hidden_size, 1, device=policy.device)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, batch: grpo.Batch) -> Tensor:
        """Return (completions, time), with a gradient."""
        mask = torch.cat([batch.prompt_mask, batch.completion_mask], dim=1)
        output = self.body(
            input_ids=torch.cat([batch.prompt_ids, batch.completion_ids], dim=1),
            attention_mask=mask,
            position_ids=grpo.position_ids(mask),
            use_cache=False,
        )
        time = batch.completion_ids.shape[1]
        hidden = output.last_hidden_state[:, -time - 1 : -1]
        return self.head(hidden.float())[:, :, 0]


def whiten(estimates: Tensor, mask: Tensor) -> Tensor:
    real = estimates[mask.bool()]
    return (estimates - real.mean()) / (real.std() + 1e-8) * mask


class PPO:
    def __init__(self, lam: float = 1.0, learning_rate: float = 2e-3) -> None:
        self.lam = lam
        self.learning_rate = learning_rate
        self.critic = None

    def values(self, batch: grpo.Batch) -> Tensor:
        if self.critic is None:
            self.critic = Critic(batch.model)
            parameters = [p for p in self.critic.parameters() if p.requires_grad]
            self.optimizer = torch.optim.Adam(parameters, self.learning_rate, betas=(0.9, 0.99))
        return self.critic(batch)

    def __call__(self, batch: grpo.Batch) -> Tensor:
        """Step 1. Return (completions, time)."""
        with torch.no_grad():
            values = self.values(batch)
        estimates = gae(batch.rewards, values, batch.completion_mask, self.lam)
        return whiten(estimates, batch.completion_mask)

    def value_loss(self, batch: grpo.Batch) -> Tensor:
        """Return a scalar, with a gradient."""
        errors = self.values(batch) - batch.rewards[:, None]
        return errors[batch.completion_mask.bool()].square().mean()

    def update(self, batch: grpo.Batch) -> None:
        """Step 3."""
        for _ in range(2):
            loss = self.value_loss(batch)
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
