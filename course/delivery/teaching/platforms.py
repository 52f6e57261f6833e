"""What Canvas, Moodle and Blackboard write into the name of a file that was handed in."""

import re
from dataclasses import dataclass

_PATTERNS = {
    # HW1_aquill_attempt_2026-10-05-09-00-00_work.ipynb. The assignment's title comes first.
    "Blackboard": r"(?P<account>.+?)_attempt_(?P<order>\d{4}(?:-\d\d){5})",
    # Ada Quill_7001_assignsubmission_file/work.ipynb. The number is not the student's id.
    "Moodle": r"(?P<name>.+?)_(?P<account>\d+)_assignsubmission_[a-z]+",
    # quillada_LATE_5101_90001_work.ipynb. Later uploads have larger second numbers.
    "Canvas": r"(?P<name>[^\d_]{4,})(?:_late)?_(?P<account>\d{3,})_(?P<order>\d{3,})(?=_.*\.)",
}


@dataclass(frozen=True)
class Stamp:
    """The part of a path that the student could not choose."""

    platform: str
    account: str
    name: str
    order: int  # Larger is later. 0 if the platform does not say.
    rest: str  # What the student called the file.


def stamp_of(path: str) -> Stamp | None:
    """The outermost one, since anything inside it was named by the student."""
    parts = path.split("/")
    for depth, part in enumerate(parts):
        found = {p: m for p, form in _PATTERNS.items() if (m := re.match(form, part, re.I))}
        if found:
            platform = min(found, key=lambda name: found[name].end())
            fields = found[platform].groupdict()
            rest = "/".join([part[found[platform].end() :], *parts[depth + 1 :]])
            order = int(fields.get("order", "0").replace("-", ""))
            return Stamp(platform, fields["account"], fields.get("name", ""), order, rest)
    return None


def name_on_receipt(text: str) -> str:
    """Blackboard adds a text file for each attempt, which begins "Name: Ada Quill (aquill)"."""
    found = re.match(r"[^:\n]{1,20}: (.+) \(", text)
    return found[1] if found else ""
