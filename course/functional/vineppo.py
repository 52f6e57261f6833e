"""VinePPO (Kazemnejad et al., 2024, arXiv 2410.01679): values from rollouts, with no critic."""

import torch.nn.functional as F
from torch import Tensor

from course.functional.gae import returns_to_go, td_errors
from course.functional.tensors import per_position, require_shape, step_lengths, to_tokens


def vineppo_advantages(
    rollout_rewards: Tensor,
    rewards: Tensor,
    mask: Tensor,
    step_ids: Tensor | None = None,
    estimated: Tensor | None = None,
) -> Tensor:
    """Credit each step with the change that it makes in a Monte Carlo value.

        V(s_j) = the mean reward of K rollouts from s_j       Eq. 5
        A_j = r_j + V(s_(j+1)) - V(s_j)                       Eq. 6

    Every token gets its step's whole advantage. The paper then whitens the result.

    rollout_rewards  (batch, steps, K): of the rollouts from before each step
    rewards          (batch,), or one for each step, (batch, steps)
    mask             (batch, time), as is the result
    step_ids         (batch, time): each token's step. Without it, every position is a step
    estimated        (batch, steps): false where a state has no rollouts

    >>> rollouts = torch.tensor([[[1.0, 1.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]]])
    >>> steps = torch.tensor([[0, 0, 1]])
    >>> vineppo_advantages(rollouts, torch.tensor([0.0]), torch.ones(1, 3), steps)
    tensor([[-0.5000, -0.5000, -0.2500]])
    """
    step_mask = mask.bool() if step_ids is None else step_lengths(step_ids, mask) > 0
    step_rewards = per_position(rewards, step_mask)
    values = rollout_values(rollout_rewards, step_rewards, estimated)
    advantages = td_errors(step_rewards, values, step_mask)
    return advantages if step_ids is None else to_tokens(advantages, step_ids, mask)


def rollout_values(
    rollout_rewards: Tensor, step_rewards: Tensor, estimated: Tensor | None = None
) -> Tensor:
    """A state without rollouts takes the reward that its own trajectory went on to earn."""
    shape = (*step_rewards.shape, rollout_rewards.shape[-1])
    require_shape("rollout_rewards", rollout_rewards, shape, "K for each step of each row")
    values = rollout_rewards.to(step_rewards.dtype).mean(dim=2)
    return values if estimated is None else values.where(estimated, returns_to_go(step_rewards))


def advantage_variance(values: Tensor, rollouts: int) -> Tensor:
    """The rollouts' variance in each step's advantage, given true values and rewards of 0 or 1."""
    of_a_value = values * (1 - values) / rollouts
    return of_a_value + F.pad(of_a_value[..., 1:], (0, 1))
