"""What every chapter shows around its own cells: the course map, and the exercises' feedback."""

import torch
from IPython.display import display

from course.chapters.contents import read_contents
from course.chapters.course_map import course_map
from course.chapters.exercise import Function
from course.chapters.gathering import all_exercises
from course.errors import look_up
from course.plumbing.profiles import Profile, current_profile
from course.views.style import as_markup


def begin_chapter(number: int) -> Profile:
    """Seed torch, show the map, and return the profile that sizes the chapter's experiments."""
    profile = current_profile()
    torch.manual_seed(number)
    torch.set_printoptions(precision=3, sci_mode=False)
    # The models are so small that further threads would mostly wait for each other.
    torch.set_num_threads(1)
    display(course_map(read_contents(), number))
    return profile


_HEADINGS = {
    "correct": ("Correct.", "#009E73"),
    "blank": ("Not started.", "#888888"),
    "wrong": ("Not yet.", "#D55E00"),
}


def checked(attempt: Function) -> Function:
    """Check the function below at once. Until it is right, the library's stands in for it."""
    exercise = look_up("exercise", attempt.__name__, all_exercises())
    verdict = exercise.judge(attempt)
    correct = verdict.status == "correct"
    heading, colour = _HEADINGS[verdict.status]
    use = (
        f"The cells below use your `{attempt.__name__}`."
        if correct
        else f"For now the library's `{attempt.__name__}` stands in, so the cells below still run."
    )
    text = f"{verdict.message} {use}"
    box = (
        f'<div role="status" style="border-left: 4px solid {colour}; padding: 4px 10px">'
        f"<b>{heading}</b> {as_markup(text)}</div>"
    )
    display({"text/plain": f"{heading} {text}", "text/html": box}, raw=True)
    return attempt if correct else exercise.solution
