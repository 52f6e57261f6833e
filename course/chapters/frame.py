"""What every chapter shows around its own cells: the course map, feedback, and advice on errors."""

import os
import re
import sys
from difflib import get_close_matches
from functools import wraps
from html import escape
from pathlib import Path
from typing import Any

import torch
from IPython import get_ipython
from IPython.display import display

from course.chapters.contents import Chapter, by_part, number_of, read_contents
from course.chapters.gathering import all_exercises
from course.chapters.mishaps import watch_for_mishaps
from course.chapters.sources import SOLVED_FILES, find_solved_files, with_own_pieces
from course.errors import CourseError
from course.plumbing.files import keep_a_copy, write_atomically
from course.plumbing.hub import keep_private
from course.plumbing.profiles import Profile, current_profile
from course.views.style import BLUE, GREY, Html, as_markup

DESCRIPTION = "Course map"


def course_map(chapters: list[Chapter], current: str) -> Html:
    def entry(chapter: Chapter) -> str:
        name = escape(chapter.name)
        return f"<b>▸ {name}</b>" if chapter.number == current else name

    def part(name: str, own: list[Chapter]) -> str:
        colour = BLUE if any(chapter.number == current for chapter in own) else GREY
        style = f"display: inline-block; vertical-align: top; border-top: 3px solid {colour}"
        body = "<br>".join([f"<i>{escape(name)}</i>", *map(entry, own)])
        return f'<div style="{style}; margin: 4px 10px 4px 0; width: 175px">{body}</div>'

    parts = "".join(part(name, own) for name, own in by_part(chapters).items())
    folded = f"<details><summary>Where this chapter stands in the course</summary>{parts}</details>"
    return Html(folded, f"{DESCRIPTION}: this is chapter {current}")


_stood_in: set[str] = set()  # The library's functions that the running cell has called.


_passed: dict[str, Any] = {}  # The student's own functions that have passed their checks.


def begin_chapter(number: int | str) -> Profile:
    """Seed torch, show the map, and return the profile that sizes the chapter's experiments."""
    profile = current_profile()
    torch.manual_seed(int(number_of(number)[:2]))
    torch.set_printoptions(precision=3, sci_mode=False)
    # The models are so small that further threads would mostly wait for each other.
    torch.set_num_threads(1)
    find_solved_files()
    keep_private()
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")  # One for each tiny model is noise.
    if "transformers" in sys.modules:  # It has already read that variable.
        sys.modules["transformers"].logging.disable_progress_bar()
    if shell := get_ipython():
        watch_for_mishaps(shell)
        shell.events.register("pre_run_cell", _forget_stand_ins)  # A widget may have called some.
        shell.events.register("post_run_cell", _say_who_stood_in)
    display(course_map(read_contents(), number_of(number)))
    return profile


_HEADINGS = {
    "correct": ("Correct.", "#009E73"),
    "blank": ("Not started.", "#888888"),
    "wrong": ("Not yet.", "#D55E00"),
}


def _show(status: str, text: str, heading: str | None = None) -> None:
    usual, colour = _HEADINGS[status]
    box = (
        f'<div role="status" style="border-left: 4px solid {colour}; padding: 4px 10px">'
        f"<b>{heading or usual}</b> {as_markup(text)}</div>"
    )
    display({"text/plain": f"{heading or usual} {text}", "text/html": box}, raw=True)


def _say_who_stood_in(_: object) -> None:
    if names := ", ".join(f"`{name}`" for name in sorted(_stood_in)):
        _show("blank", f"This cell ran the library's {names}.", "Not your code yet.")


def _forget_stand_ins(_: object = None) -> None:
    _stood_in.clear()


def checked(attempt: Any) -> Any:
    """Check the function or class below at once. Until it is right, the library's stands in."""
    name, exercises = attempt.__name__, all_exercises()
    if name not in exercises:
        guess = "".join(f", probably `{n}`" for n in get_close_matches(name, exercises, n=1))
        raise CourseError(f"No exercise is named `{name}`. Give it back its name{guess}.")
    exercise = exercises[name]
    verdict = exercise.judge(attempt)
    _forget_stand_ins()  # The check may have called an earlier exercise's stand-in.
    if verdict.status == "correct":
        _show("correct", f"{verdict.message} The cells below use your `{name}`.")
        _passed[name] = attempt
        return exercise.adopted(attempt)
    _passed.pop(name, None)

    @wraps(exercise.solution, updated=())
    def stand_in(*arguments: Any, **options: Any) -> Any:
        _stood_in.add(name)
        return exercise.solution(*arguments, **options)

    use = f"For now the library's `{name}` stands in, so the cells below still run."
    _show(verdict.status, f"{verdict.message} {use}")
    if not isinstance(exercise.solution, type):
        return stand_in

    def start(self: Any, *arguments: Any, **options: Any) -> None:
        _stood_in.add(name)
        exercise.solution.__init__(self, *arguments, **options)

    return type(name, (exercise.solution,), {"__init__": start})  # A later cell may subclass it.


def save_my_file(name: str) -> None:
    """Write the chapter's pieces into a file beside the notebook. An earlier one is kept."""
    path = Path(name)
    solved_file = (SOLVED_FILES / name).read_text("utf-8")
    text = with_own_pieces(solved_file, _passed)
    pieces = re.findall(r"^(?:def|class) (\w+)", solved_file, re.MULTILINE)
    missing = [piece for piece in pieces if piece in all_exercises() and piece not in _passed]
    is_changed = path.exists() and path.read_text("utf-8-sig") != text
    if is_changed and path.resolve() == (SOLVED_FILES / name).resolve():
        raise CourseError(
            "This is the solution's folder. Work in `notebooks`, to keep your own file."
        )
    kept = f" The earlier one is now {keep_a_copy(path)}." if is_changed else ""
    if is_changed or not path.exists():
        write_atomically(path, text)
    lent = (
        f" These are still the course's: {', '.join(f'`{n}`' for n in missing)}." if missing else ""
    )
    _show(
        "blank" if missing else "correct",
        f"{name} has {len(text.splitlines())} lines.{lent}{kept}",
        "Saved.",
    )
