"""04b · Lab: GRPO from a blank file: its figure."""

from course.chapters.shared_cases import loop
from course.experiments.studies import Recording
from course.views.style import Html, captioned, table_markup


def before_and_after(recording: Recording, count: int = 3) -> Html:
    """The first few held-out problems that a run came to solve."""
    before, after = (
        e["completions"] for e in recording.runs("SmolLM2-360M")[0].curve["evaluation"]
    )
    problems = loop().split(loop().word_problem, len(before))[1]
    old, new = (loop().verify(texts, **loop().columns(problems)) for texts in (before, after))
    rows = [
        [problem["prompt"][-1]["content"], before[i], after[i]]
        for i, problem in enumerate(problems)
        if new[i] > old[i]
    ]
    markup = table_markup(["problem", "before", "after"], rows[:count])
    caption = (
        f"The same problem, before and after training. These are the first {count} that it came "
        "to solve."
    )
    return captioned(f'<div style="white-space: pre-wrap">{markup}</div>', caption)
