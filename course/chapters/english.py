"""The real completions on which the chapters open, from the benchmark's development split."""

from course.policies.causal_lm import END_MARK
from course.tasks.questions.stories import Stories
from course.truth.english import load_english
from course.views.style import Html, as_markup, captioned, table_markup

SLIP = {"problem": 3, "episode": 0}  # A sound line, and then a mistake.
LATE_SLIP = {"problem": 17, "episode": 3}  # Several sound lines come first.
ALL_WRONG = {"problem": 16, "episode": 4}  # So is the rest of its group.


def steps_table(
    problem: int,
    episode: int,
    caption: str,
    value: bool = False,
    solution: bool = False,
    **columns: str,
) -> Html:
    """A row for each line. Each of `columns` names something recorded at the line's first token."""
    english = load_english("development")
    group = english.groups[problem]
    completion = group.completions[episode]
    row = sum(len(earlier.completions) for earlier in english.groups[:problem]) + episode
    starts = [state.position for state in completion.states]
    ends = [*starts[1:], len(completion.pieces)]
    lines = ["".join(completion.pieces[a:b]) for a, b in zip(starts, ends, strict=True)]
    lines = [line.removesuffix(END_MARK).strip() for line in lines]
    numbers = {
        name.replace("_", " "): english.recorded(source)[row, starts]
        for name, source in columns.items()
    }
    if value:
        numbers["success of 32 rollouts, from before it"] = english.values[row]
    rows = [
        [line, *(f"{column[step]:.2f}" for column in numbers.values())]
        for step, line in enumerate(lines)
    ]
    question = f"<p><i>{as_markup(group.question.text)}</i></p>"
    if solution:
        worked = Stories().solution(group.question).splitlines()
        question += f"<p>The reference solution: {'<br>'.join(map(as_markup, ['', *worked]))}</p>"
    model = english.about["model"].rpartition("/")[2]
    return captioned(
        question + table_markup(["line", *numbers], rows), f"{caption} Written by {model}."
    )
