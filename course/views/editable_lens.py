"""The lens as a widget, in which a reader chooses a method and rewrites a step."""

from collections.abc import Mapping
from functools import cache

from course.credit import Context, Method
from course.episodes import Episodes
from course.policies import LanguagePolicy
from course.tasks import ArithmeticChains
from course.tasks.arithmetic import LABELS
from course.truth import Truth, true_credit
from course.views.explorer import Explorer, choice, slider
from course.views.lens import lens_markup


def credit_lens(
    task: ArithmeticChains,
    policy: LanguagePolicy,
    group: Episodes,
    methods: Mapping[str, Method],
    row: int = 0,
) -> Explorer:
    """One group of replies. Choose a method and a reply, or change one step's result."""
    assert group.problems and group.replies
    chain, texts = group.problems[0], group.replies
    sampled = [tokens[mask].tolist() for tokens, mask in zip(group.tokens, group.mask, strict=True)]

    @cache
    def edited(row: int, step: int, result: int) -> tuple[Episodes, Truth]:
        rewritten = task.rewrite(chain, texts[row], step, result)
        episodes = policy.replay(task, chain, [*sampled[:row], rewritten, *sampled[row + 1 :]])
        return episodes, true_credit(task, policy, episodes)

    untouched = (group, true_credit(task, policy, group))

    def draw(method: str, row: int, step: int, result: int) -> str:
        episodes, truth = untouched if step < 0 else edited(row, step, result)
        credit = methods[method].credit(episodes, Context(task, policy))
        rewards = ", ".join(f"{reward:g}" for reward in episodes.rewards.tolist())
        markup = lens_markup(task, policy, episodes, {method: credit}, truth, row)
        return f"<div>The group's rewards: {rewards}</div>{markup}"

    steps = [("none", -1), *((label, i) for i, label in enumerate(LABELS[: len(chain.operations)]))]
    return Explorer(
        draw,
        "The method's credit above the true credit, on one scale. "
        "After a changed step, the working continues without mistakes.",
        method=choice("Method", list(methods)),
        row=choice("Reply", [(str(i + 1), i) for i in range(len(group))], row),
        step=choice("Change step", steps),
        result=slider("to the result", 0, 0, 9),
    )
