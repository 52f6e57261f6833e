"""16 · Learning from preferences: the exercises' answers, and the mistakes that get a hint."""

from functools import partial

import torch
from torch import Tensor, tensor

from course.chapters.exercise import Exercise, noise, ragged_mask
from course.rewards.losses import (
    dpo_loss,
)


def _learned(*shape: int, seed: int) -> Tensor:
    return noise(*shape, seed=seed).requires_grad_()


def _dpo(logprobs: Tensor, reference: Tensor, beta: float) -> Tensor:
    chosen, rejected = logprobs - reference
    return dpo_loss(chosen, rejected, beta)


def _rlhf_credit(
    rewards: Tensor,
    ratios: Tensor,
    mask: Tensor,
    group_ids: Tensor,
    beta: float,
    *,
    accumulates: bool = True,
    leaves_out: bool = True,
    counts_ended: bool = False,
) -> Tensor:
    charges = beta * ratios.where(mask, 0.0)
    to_come = charges.flip(1).cumsum(dim=1).flip(1) if accumulates else charges
    to_go = (rewards[:, None] - to_come).where(mask, 0.0)
    itself = torch.eye(len(mask), dtype=torch.bool) & leaves_out
    others = ((group_ids[:, None] == group_ids) & ~itself).float()
    counts = others @ (mask | counts_ended).float()
    return (to_go - others @ to_go / counts.clamp(min=1)).where(mask, 0.0)


def _pair_credit(
    tokens: Tensor, ratios: Tensor, mask: Tensor, beta: float, *, stays_parted: bool = True
) -> Tensor:
    chosen, rejected = beta * ratios.where(mask, 0.0).sum(dim=2)
    weights = beta * torch.sigmoid(rejected - chosen)
    differs = tokens[0] != tokens[1]
    push = weights[:, None] * (differs.cumsum(dim=1) > 0 if stays_parted else differs)
    return torch.stack([push, -push]).where(mask, 0.0)


_PAIRS = tensor(
    [
        [[3, 4, 5, 6, 1], [3, 7, 1, 0, 0], [8, 4, 5, 1, 0]],
        [[3, 4, 9, 6, 1], [3, 7, 2, 2, 1], [2, 1, 0, 0, 0]],
    ]
)

EXERCISES = {
    "dpo_loss": Exercise(
        _dpo,
        [
            (tensor([[-1.0], [-3.0]]), tensor([[-2.0], [-2.5]]), 0.5),
            (_learned(2, 5, seed=0), noise(2, 5, seed=1), 0.3),
        ],
        {
            "You left the reference out. The reward is β times the log-ratio.": (
                lambda logprobs, reference, beta: _dpo(logprobs, 0 * reference, beta)
            ),
            "β belongs inside the sigmoid. Outside, it only rescales the loss.": (
                lambda logprobs, reference, beta: beta * _dpo(logprobs, reference, 1.0)
            ),
            "Row 0 holds the chosen completions, and you have treated them as rejected.": (
                lambda logprobs, reference, beta: _dpo(reference, logprobs, beta)
            ),
        },
    ),
    "rlhf_credit": Exercise(
        _rlhf_credit,
        [
            (
                tensor([1.0, 0.0]),
                tensor([[0.2, 0.4], [0.6, 0.0]]),
                ragged_mask(2, 1),
                tensor([0, 0]),
                0.5,
            ),
            (
                noise(6),
                noise(6, 5, seed=1),
                ragged_mask(5, 2, 4, 3, 3, 1),
                torch.arange(6) // 3,
                0.3,
            ),
        ],
        {
            "Each token pays only its own charge. It led to the later ones too, so add up the "
            "charges from there to the end.": partial(_rlhf_credit, accumulates=False),
            "A completion is part of its own baseline. Leave it out, as RLOO does.": (
                partial(_rlhf_credit, leaves_out=False)
            ),
            "Completions that have ended count as zeros in your baseline. Divide by the number "
            "that are still writing.": partial(_rlhf_credit, counts_ended=True),
            "Your baseline mixes completions to different prompts. Use `group_ids`.": (
                lambda rewards, ratios, mask, ids, beta: _rlhf_credit(
                    rewards, ratios, mask, 0 * ids, beta
                )
            ),
            "You pay the policy for leaving the reference. Subtract the charges.": (
                lambda rewards, ratios, mask, ids, beta: _rlhf_credit(
                    rewards, ratios, mask, ids, -beta
                )
            ),
        },
    ),
    "credit_from_pairs": Exercise(
        _pair_credit,
        [
            (
                tensor([[[3, 4, 1]], [[3, 5, 1]]]),
                tensor([[[0.0, 1.0, 0.0]], [[0.0, -1.0, 0.0]]]),
                torch.ones(2, 1, 3, dtype=torch.bool),
                0.5,
            ),
            (_PAIRS, noise(2, 3, 5), _PAIRS > 0, 0.3),
        ],
        {
            "You credit only the tokens that differ. Once two completions have parted, equal "
            "tokens have different contexts, and do not cancel.": partial(
                _pair_credit, stays_parted=False
            ),
            "You push hardest on the pairs that are already in order. The weight is the probability "
            "of the wrong verdict.": lambda tokens, ratios, mask, beta: _pair_credit(
                tokens, -ratios, mask, beta
            ),
            "A factor of β is missing. The chain rule brings it out of the sigmoid.": (
                lambda tokens, ratios, mask, beta: _pair_credit(tokens, ratios, mask, beta) / beta
            ),
            "That is the slope of the loss. Credit points the other way: the chosen completion "
            "goes up.": lambda *arguments: -_pair_credit(*arguments),
            "Your log-ratios include the padding. Mask it before you sum.": (
                lambda tokens, ratios, mask, beta: (
                    _pair_credit(tokens, ratios, torch.ones_like(mask), beta) * mask
                )
            ),
        },
    ),
}
