"""The lens on the benchmark in English."""

from functools import partial
from typing import Any

from course.credit import METHODS, make_method
from course.credit.english import STORED, credit_in_english
from course.credit.functions import as_method
from course.errors import look_up, require_whole
from course.truth.english import load_english
from course.views.lenses.lens import Lens
from course.views.lenses.sources import scene_in_english

SHOWN_BY_DEFAULT = ("GRPO", "VinePPO")
PROBLEMS_SHOWN = 8  # Of a split.


def in_english(
    *methods: str,
    problem: int = 0,
    episode: int | None = None,
    others: bool = True,
    split: str = "development",
    caption: str = "",
    **own: Any,
) -> Lens:
    """The course's `methods`, by name, and functions of your `own`, beside the reference.

    It opens at this problem and, unless one is named, at the completion with the steepest fall.
    With `others`, a slider leads on to the next few problems.
    """
    english = load_english(split)
    require_whole("problem", problem, 0, len(english.groups) - 1)
    names = methods or (() if own else SHOWN_BY_DEFAULT)
    known = {name: partial(make_method, name) for name in METHODS}
    known |= {name: partial(as_method, function) for name, function in STORED.items()}
    stored = {name: look_up("method", name.replace("³", "3"), known)() for name in names}
    credits = {name: credit_in_english(m, english)[0] for name, m in (stored | own).items()}
    numbers = range(problem, len(english.groups))[: PROBLEMS_SHOWN if others else 1]
    scenes = {f"problem {i}": scene_in_english(english, i, credits) for i in numbers}
    if episode is None:
        falls = [min(shown.truth) for shown in scenes[f"problem {problem}"].episodes]
        episode = falls.index(min(falls))
    model = english.about["model"].rpartition("/")[2]
    caption = f"{caption} Completions of {model}.".strip()
    return Lens(scenes, caption, "", 0, episode, f"Completions of {model}")
