"""01 · The policy gradient: the exercises' answers, and the mistakes that get a hint."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, tensor

from course.chapters.exercise import Exercise, noise, ragged_mask
from course.chapters.shared_cases import to_go


def _one_hot(logits: Tensor, action: int) -> Tensor:
    return F.one_hot(tensor(action), len(logits)).float()


def _sampled_gradient(
    logits: Tensor,
    states: Tensor,
    actions: Tensor,
    rewards: Tensor,
    *,
    with_itself: bool = False,
    any_state: bool = False,
) -> Tensor:
    peers = (states[:, None] == states) | any_state  # (episodes, episodes, time)
    peers &= ~torch.eye(len(states), dtype=torch.bool)[:, :, None] | with_itself
    returns = to_go(rewards)
    credit = returns - (peers * returns).sum(1) / peers.sum(1).clamp(min=1)
    terms = credit[:, :, None] * (F.one_hot(actions, logits.shape[1]) - logits[states].softmax(2))
    totals = torch.zeros_like(logits).index_add(0, states.flatten(), terms.flatten(0, 1))
    return totals / len(states)


# As in the fork chain, each state belongs to one turn. Some are reached by a single episode.
_WALKS = [
    (
        torch.zeros(3, 2),
        tensor([[0, 1], [0, 2]]),
        tensor([[0, 0], [1, 0]]),
        tensor([[0.0, 3.0], [0.0, 1.0]]),
    ),
    (
        noise(6, 3),
        tensor([[0, 1, 3, 5], [0, 1, 4, 5], [0, 2, 3, 5], [0, 1, 3, 5], [0, 1, 3, 5]]),
        noise(5, 4, 3, seed=1).argmax(2),
        noise(5, 4, seed=2),
    ),
]


EXERCISES = {
    "score": Exercise(
        lambda logits, a: _one_hot(logits, a) - logits.softmax(0),
        [(tensor([0.0, 0.0]), 1), (noise(5), 3)],
        {
            "The sign is reversed. Raising an action's own logit makes it more likely.": (
                lambda logits, a: logits.softmax(0) - _one_hot(logits, a)
            ),
            "You left out the softmax's denominator, which depends on every logit.": _one_hot,
            "That is the gradient of the probability. The score is that of its logarithm.": (
                lambda logits, a: (_one_hot(logits, a) - logits.softmax(0)) * logits.softmax(0)[a]
            ),
        },
    ),
    "reinforce_loss": Exercise(
        lambda logp, credit, mask: -(logp * credit * mask).sum(1).mean(),
        [
            (tensor([[-1.0, -2.0], [-3.0, -9.0]]), torch.ones(2, 2), ragged_mask(2, 1)),
            (noise(3, 5).requires_grad_(), noise(3, 5, seed=1), ragged_mask(5, 1, 3)),
        ],
        {
            "An optimiser goes downhill and we want reward to go up. Negate the result.": (
                lambda logp, credit, mask: (logp * credit * mask).sum(1).mean()
            ),
            "The padding is contributing. Multiply by the mask before you sum.": (
                lambda logp, credit, mask: -(logp * credit).sum(1).mean()
            ),
            "You averaged over tokens. Sum over each episode, then average the episodes.": (
                lambda logp, credit, mask: -(logp * credit)[mask].mean()
            ),
            "You summed over episodes. An expectation is estimated by their mean.": (
                lambda logp, credit, mask: -(logp * credit * mask).sum()
            ),
        },
    ),
    "advantages_from_q": Exercise(
        lambda q, p: q - (p * q).sum(1, keepdim=True),
        [
            (tensor([[1.0, 0.0]]), tensor([[0.75, 0.25]])),
            (noise(3, 5), noise(3, 5, seed=1).softmax(1)),
        ],
        {
            "You subtracted a plain mean of Q. V weights each action by its probability.": (
                lambda q, p: q - q.mean(1, keepdim=True)
            ),
            "You compared with the best action. The advantage compares with this policy's mean.": (
                lambda q, p: q - q.amax(1, keepdim=True)
            ),
        },
    ),
    "sampled_gradient": Exercise(
        _sampled_gradient,
        _WALKS,
        {
            "Your baseline includes the episode's own reward-to-go, which depends on its action. "
            "Leave that episode out.": partial(_sampled_gradient, with_itself=True),
            "Your baseline pools all the other episodes. V belongs to a state, so use only those "
            "that were in the same one.": partial(_sampled_gradient, any_state=True),
            "You summed over the episodes. Take their mean.": (
                lambda z, s, a, r: len(s) * _sampled_gradient(z, s, a, r)
            ),
            "You used each turn's own reward. Use the reward-to-go.": (
                lambda z, s, a, r: _sampled_gradient(z, s, a, r - F.pad(r[:, 1:], (0, 1)))
            ),
        },
    ),
}
