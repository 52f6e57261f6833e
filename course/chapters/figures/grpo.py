"""04 · GRPO: its own figures and widgets."""

from collections.abc import Callable

import torch
from torch import Tensor

from course.episodes import Episodes
from course.policies import LanguagePolicy
from course.policies.causal_lm import END_MARK
from course.tasks import ArithmeticChains
from course.truth import true_credit
from course.truth.english import load_english
from course.views.explorer import Explorer, switch
from course.views.strips import credit_strip
from course.views.style import Html, captioned, table_markup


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
        "One completion's reward moves the advantage of every token in the group. "
        "The true rows belong to the real verifier, so the boxes do not change them.",
        **{
            f"completion{i}": switch(f"Reward completion {i + 1}", bool(r))
            for i, r in enumerate(group.success)
        },
    )


def group_in_english(problem: int) -> Html:
    group = load_english("development").groups[problem]
    rows = [
        [f"{c.reward:g}", "".join(c.pieces).removesuffix(END_MARK)] for c in group.completions[:4]
    ]
    markup = table_markup(["reward", group.question.text], rows)
    caption = "A group of completions to one prompt. They are from SmolLM2-360M-Instruct."
    return captioned(f'<div style="white-space: pre-wrap">{markup}</div>', caption)
