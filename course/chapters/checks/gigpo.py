"""11 · GiGPO: its checks, and the mistakes that get a hint."""

from typing import Any

from torch import tensor

from course.chapters.assembly import FromSource, Results
from course.chapters.exercise import noise
from course.chapters.shared_cases import errands_batch, on_real_tokens


def _crediting(gigpo: Any) -> Results:
    batch = errands_batch()
    return {
        "The advantage": on_real_tokens(gigpo(batch), batch.tool_mask),
        "With ω = 0.5 and γ = 0.8, it": on_real_tokens(gigpo(batch, 0.5, 0.8), batch.tool_mask),
    }


EXERCISES = {
    "anchor_advantages": FromSource(
        [
            (tensor([1.0, 0.0, 5.0]), ["hall", "hall", "attic"]),
            (noise(9), [*"abacabbda"]),
            (tensor([0.95**13] * 7), ["hall"] * 7),
        ],
        {
            "A turn that is alone has no standard deviation. Give it 0.": (
                "len(positions) > 1",
                "True",
            ),
            "Divide by the group's standard deviation.": (" / (group.std() + 1e-6)", ""),
            "Use n − 1 in the standard deviation, as `.std()` does by default.": (
                "group.std()",
                "group.std(correction=0)",
            ),
        },
    ),
    "gigpo": FromSource(
        _crediting,
        {
            "Turns of different problems are compared. Put the problem in the key.": (
                "(row // batch.num_generations, observation)",
                "observation",
            ),
            "Each episode's turns are compared only with its own. The key needs the problem.": (
                "row // batch.num_generations",
                "row",
            ),
            "The discount counts the turns still to wait, and not those gone by.": (
                "gamma**wait",
                "gamma**turn",
            ),
            "The episode advantage is missing.": ("of_episodes + omega", "omega"),
            "Multiply the step advantage by `omega`.": ("omega * of_steps", "of_steps"),
        },
    ),
}
