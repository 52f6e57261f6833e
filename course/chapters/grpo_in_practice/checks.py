"""The exercises' answers, and the mistakes that get a hint."""

import torch
from torch import tensor

from course.chapters.exercise import Exercise, noise
from course.chapters.grpo_in_practice.whole import WHOLE
from course.chapters.shared_cases import (
    GROUPS,
    RAGGED,
    by_row,
    centred,
    sequence_average,
    token_average,
)
from course.credit import overlong_penalty, rloo_advantages

EXERCISES = {
    "dead_group_chance": Exercise(
        lambda p, size: p**size + (1 - p) ** size,
        [(tensor([0.5, 0.9]), 2), (noise(5).sigmoid(), 7)],
        {
            "You counted the groups that all fail. Those that all succeed are dead too.": (
                lambda p, size: (1 - p) ** size
            ),
            "You counted the groups that all succeed. Those that all fail are dead too.": (
                lambda p, size: p**size
            ),
            "That is the chance of a mixed group, the opposite event.": (
                lambda p, size: 1 - p**size - (1 - p) ** size
            ),
        },
    ),
    "leave_one_out": Exercise(
        by_row(rloo_advantages),
        GROUPS,
        {
            "Your baseline includes the reply's own reward. Leave that one out.": centred,
            "You divided the others' total by G, but there are only G - 1 of them.": (
                lambda r: r - (r.sum(1, keepdim=True) - r) / r.shape[1]
            ),
            "That is the baseline. Subtract it from the reward.": (
                lambda r: (r.sum(1, keepdim=True) - r) / (r.shape[1] - 1)
            ),
        },
    ),
    "token_average": Exercise(
        token_average,
        RAGGED,
        {
            "That averages each reply first, as GRPO does. Pool all the tokens.": sequence_average,
            "You divided by every position, padding included. Divide by the real tokens.": (
                lambda x, mask: (x * mask).mean()
            ),
        },
    ),
    "length_penalty": Exercise(
        overlong_penalty,
        [(tensor([60, 80, 90, 100]), 100, 20), (torch.arange(0, 70, 6), 50, 16)],
        {
            "Short replies are getting a bonus. The penalty is never above zero.": (
                lambda n, limit, buffer: ((limit - buffer - n) / buffer).clamp(min=-1)
            ),
            "It keeps falling past the limit. Stop it at -1.": (
                lambda n, limit, buffer: ((limit - buffer - n) / buffer).clamp(max=0)
            ),
            "The sign is reversed. This is added to the reward, so it must be negative.": (
                lambda n, limit, buffer: -overlong_penalty(n, limit, buffer)
            ),
        },
    ),
    "YourDAPO": WHOLE,
}
