"""What Canvas, Moodle and Blackboard write into the name of a file that was handed in."""

import re
from dataclasses import dataclass

_CANVAS_NUMBERS = r"_(?P<account>\d{3,})_(?P<order>\d{3,})(?=_.*\.)"
_PATTERNS = {
    # HW1_aquill_attempt_2026-10-05-09-00-00_work.ipynb. The assignment's title comes first.
    "Blackboard": r"(?P<account>.+?)_attempt_(?P<order>\d{4}(?:-\d\d){5})",
    # Ada Quill_7001_assignsubmission_file/work.ipynb. The number is not the student's id.
    "Moodle": r"(?P<name>.+?)_(?P<account>\d+)_assignsubmission_[a-z]+",
    # quillada_LATE_5101_90001_work.ipynb. Later uploads have larger second numbers. A name may be
    # short if it is not in Latin letters, and in anonymous grading it is "anon", or is left out.
    "Canvas": r"(?!late_|anon_)(?P<name>[^\d_]{4,}|[^\0-~]+)(?P<late>_late)?" + _CANVAS_NUMBERS,
    "Canvas, anonymously": r"(?:anon_(?:(?P<late>late)_)?|(?P<also_late>late)_(?:anon_)?)"
    r"(?P<account>[a-z0-9]{3,})_(?P<order>\d{3,})(?=_.*\.)",
}


@dataclass(frozen=True)
class Stamp:
    """The part of a path that the student could not choose."""

    platform: str
    account: str
    name: str
    order: int  # Larger is later. 0 if the platform does not say.
    rest: str  # What the student called the file.
    is_late: bool = False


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
            is_late = bool(fields.get("late") or fields.get("also_late"))
            name = fields.get("name", "")
            return Stamp(platform.partition(",")[0], fields["account"], name, order, rest, is_late)
    return None


def name_on_receipt(text: str) -> str:
    """Blackboard adds a text file for each attempt, which begins "Name: Ada Quill (aquill)"."""
    found = re.match(r"[^:\n]{1,20}: (.+) \(", text)
    return found[1] if found else ""
