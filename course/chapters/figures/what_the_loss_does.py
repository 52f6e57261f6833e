"""22 · What the loss does to credit: its own figures and widgets."""

from collections.abc import Callable, Sequence

from course.views.explorer import Explorer, choice, slider
from course.views.strips import Credits, credit_strip


def age_the_batch(
    completions: Sequence[Sequence[str]],
    rewards: Sequence[float],
    updates: int,
    weights_at: Callable[[int], Credits],
) -> Explorer:
    """`weights_at(updates)` gives rows of weights, each (completions, tokens)."""

    def draw(age: int, completion: int) -> str:
        rows = {name: weights[completion] for name, weights in weights_at(age).items()}
        return credit_strip(completions[completion], rows, scale=3, per_line=11)

    labels = [(f"{i + 1}, {'right' if reward else 'wrong'}", i) for i, reward in enumerate(rewards)]
    return Explorer(
        draw,
        "As the batch ages, PPO drops the tokens that moved most, GSPO drops whole completions, "
        "and CISPO drops nothing. Each number is the weight on a token's credit, and 0 is no "
        "gradient.",
        age=slider("Updates so far", updates // 2, 0, updates),
        completion=choice("Completion", labels),
    )
