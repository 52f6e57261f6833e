"""11b · Lab: an agent with a tool: its checks, and the mistakes that get a hint."""

from typing import Any

from course.chapters.assembly import FromSource, Results

_SAID = "[{}] Move {} of 10. {} (request {})".format
_HALL = "You are in the hall."
_PAIRS = {
    "a room at another time": (_HALL, _SAID("09:15:44", 3, _HALL, "8f3a")),
    "a room at another move": (_HALL, _SAID("14:02:07", 10, _HALL, "8f3a")),
    "a room in another request": (_HALL, _SAID("14:02:07", 3, _HALL, "c01d")),
    "two rooms": (_HALL, _SAID("14:02:07", 3, "You are in the attic.", "8f3a")),
    "two errors": ("No such door.", _SAID("14:02:07", 3, "The door is locked.", "8f3a")),
}


def _matching(anchor_state: Any) -> Results:
    return {
        f"That it matches {name}": anchor_state(_SAID("14:02:07", 3, text, "8f3a"))
        == anchor_state(other)
        for name, (text, other) in _PAIRS.items()
    }


EXERCISES = {
    "anchor_state": FromSource(
        _matching,
        {
            "The request's number is still in your key, so nothing would ever match.": (
                r'r"\(request \w+\)"',
                '"^$"',
            ),
            "All the errors get one key. Keep whatever is not known to be noise.": (
                "return re.sub",
                'return "You are" in observation and re.sub',
            ),
        },
    ),
}
