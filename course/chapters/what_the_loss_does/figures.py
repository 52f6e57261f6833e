"""The chapter's widget. The chapter supplies the weights, and this draws them."""

from collections.abc import Callable, Sequence

from course.views.explorer import Explorer, choice, slider
from course.views.strips import Credits, credit_strip


def age_the_batch(
    replies: Sequence[Sequence[str]],
    rewards: Sequence[float],
    updates: int,
    weights_at: Callable[[int], Credits],
) -> Explorer:
    """`weights_at(updates)` gives rows of weights, each (replies, tokens)."""

    def draw(age: int, reply: int) -> str:
        rows = {name: weights[reply] for name, weights in weights_at(age).items()}
        return credit_strip(replies[reply], rows, scale=3, per_line=11)

    labels = [(f"{i + 1}, {'right' if reward else 'wrong'}", i) for i, reward in enumerate(rewards)]
    return Explorer(
        draw,
        "As the batch ages, PPO drops the tokens that moved most, GSPO drops whole replies, and "
        "CISPO drops nothing. Each number is the weight on a token's credit, and 0 is no gradient.",
        age=slider("Updates so far", updates // 2, 0, updates),
        reply=choice("Reply", labels),
    )
