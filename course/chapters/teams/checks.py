"""The exercises' answers, and the mistakes that get a hint."""

import torch
from torch import Tensor, tensor

from course.chapters.exercise import Exercise, noise
from course.chapters.shared_cases import GLOVES, differences, players
from course.credit.multi_agent.roles import within_roles


def _counterfactual(chances: Tensor, policy: Tensor, said: Tensor) -> Tensor:
    varied = [chances[(*said[:k], slice(None), *said[k + 1 :])] for k in range(len(said))]
    return chances[tuple(said)] - (policy * torch.stack(varied)).sum(dim=1)


def _by_role(rewards: Tensor, roles: Tensor) -> Tensor:
    return within_roles(rewards, roles, tensor(0))


EXERCISES = {
    "difference_rewards": Exercise(
        differences,
        [(GLOVES,), (noise(16),)],
        {
            "That is what each role earns alone. Remove it from the whole team instead.": (
                lambda worths: worths[2 ** players(worths)] - worths[0]
            ),
            "That is the team's worth without each role. Subtract it from the whole team's.": (
                lambda worths: worths[-1] - differences(worths)
            ),
        },
    ),
    "counterfactual_credit": Exercise(
        _counterfactual,
        [
            (tensor([[0.0, 0.2], [0.4, 1.0]]), tensor([[0.5, 0.5], [0.9, 0.1]]), tensor([1, 1])),
            (noise(4, 4, 4).sigmoid(), noise(3, 4, seed=1).softmax(dim=1), tensor([2, 0, 3])),
        ],
        {
            "You took a plain mean over the other messages. Weight them by the role's policy.": (
                lambda chances, policy, said: _counterfactual(
                    chances, (0 * policy).softmax(1), said
                )
            ),
            "You replaced the message with a pass, which is the difference reward.": (
                lambda chances, policy, said: _counterfactual(
                    chances, torch.eye(policy.shape[1])[:1].expand_as(policy), said
                )
            ),
        },
    ),
    "within_roles": Exercise(
        _by_role,
        [
            (tensor([1.0, 1, 0, 1, 0]), tensor([0, 0, 0, 1, 1])),
            (noise(9), tensor([0, 2, 1, 1, 0, 2, 2, 0, 1])),
        ],
        {
            "You pooled all the roles. Each needs its own mean and spread.": (
                lambda rewards, roles: _by_role(rewards, 0 * roles)
            ),
            "You subtracted each role's mean, but did not divide by its spread.": (
                lambda rewards, roles: (
                    rewards - torch.stack([rewards[roles == r].mean() for r in roles])
                )
            ),
        },
    ),
}
