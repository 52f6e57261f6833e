"""04 · GRPO: its own figures and widgets."""

from collections.abc import Callable

import torch
from torch import Tensor

from course.episodes import Episodes
from course.policies import LanguagePolicy
from course.tasks import ArithmeticChains
from course.truth import true_credit
from course.views.explorer import Explorer, switch
from course.views.strips import credit_strip


def flip_the_rewards(
    task: ArithmeticChains,
    policy: LanguagePolicy,
    group: Episodes,
    group_advantages: Callable[[Tensor], Tensor],
) -> Explorer:
    texts, truth = policy.token_texts(task, group), true_credit(task, policy, group)

    def draw(**rewarded: bool) -> str:
        rewards = torch.tensor([list(rewarded.values())]).float()
        credit = group.broadcast(group_advantages(rewards)[0])
        return "".join(
            credit_strip(
                tokens, {"GRPO": credit[i], f"true ({truth.kind})": truth.advantages[i]}, 1.5
            )
            for i, tokens in enumerate(texts)
        )

    return Explorer(
        draw,
        "One completion's reward moves the credit of every token in the group. "
        "The true rows belong to the real verifier, so the boxes do not change them.",
        **{
            f"reply{i}": switch(f"Reward completion {i + 1}", bool(r))
            for i, r in enumerate(group.success)
        },
    )
