"""Read a class list, as a spreadsheet or a learning platform exports it."""

import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from course.errors import CourseError
from course.homework import same_id
from course.plumbing.spreadsheets import Row, column_name, csv_rows, named, read_bytes, sheet_text

ID_COLUMNS = (
    *("student_id", "studentid", "student_number", "student_no", "id_number", "sis_user_id"),
    *(
        "orgdefinedid",
        "org_defined_id",
        "id",
        "user_id",
        "username",
        "email",
        "e_mail",
        "email_address",
    ),
)
ALIAS_COLUMNS = (*ID_COLUMNS, "sis_login_id")
NAME_COLUMNS = {
    "name": ("full_name", "student_name", "name", "student"),
    "first": ("first_name", "firstname", "given_name", "forename"),
    "last": ("last_name", "lastname", "surname", "family_name"),
}
_UPLOAD_COLUMNS = (*ALIAS_COLUMNS, "student", "lastname", "first_name", "last_name", "section")
# An id names a folder, on any system.
_ID = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))\w([\w.@+'-]{0,62}\w)?", re.IGNORECASE)


@dataclass(frozen=True)
class Student:
    id: str
    name: str = ""
    # Their other ids, by which a platform may name their files.
    aliases: tuple[str, ...] = field(default=(), compare=False)
    # Their row of the class list, as far as a platform needs it to take their grade back.
    listed: dict[str, str] = field(default_factory=dict, compare=False)
    former_ids: tuple[str, ...] = ()  # Wrong ones, under which they may have had a handout.
    has_left: bool = False

    @property
    def platform(self) -> str:
        """Whose list they came from, by its headings. Empty for a list of the lecturer's own."""
        headings = self.listed.keys()
        if "id" in headings and headings & {"sis_user_id", "sis_login_id"}:
            return "canvas"
        if {"id", "section"} <= headings and headings & {"student", "lastname"}:
            return "canvas"
        if headings & {"id_number", "email_address"}:
            return "moodle"
        return "blackboard" if {"username", "last_name", "student_id"} <= headings else ""


def read_class_list(path: Path, id_column: str | None = None) -> list[Student]:
    text = sheet_text(read_bytes(path), path)
    rows = _rows(path, text, [column_name(id_column)] if id_column else list(ID_COLUMNS))
    students = {number: _student(f"{path}, row {number}", *row) for number, row in rows.items()}
    places: dict[str, list[int]] = {}
    for number, student in students.items():
        places.setdefault(same_id(student.id), []).append(number)
    repeats = [
        f"'{students[numbers[0]].id}' in rows {' and '.join(map(str, numbers))}"
        for numbers in places.values()
        if len(numbers) > 1
    ]
    if repeats:
        raise CourseError(f"{path} repeats ids: {'; '.join(repeats)}. List each student once.")
    return list(students.values())


def _rows(path: Path, text: str, id_columns: list[str]) -> dict[int, tuple[Row, Row]]:
    """By the first of those columns with anything in it. Platforms export empty ones too."""
    for heading in id_columns:
        whole, _ = csv_rows(path, text, {heading}.issubset) or ({}, "")
        known = {"id": [heading], **NAME_COLUMNS, **{f"alias {c}": [c] for c in ALIAS_COLUMNS}}
        rows = {n: named(row, known) for n, row in whole.items() if not _is_canvas_extra(row)}
        if any(row.get("id") for row in rows.values()):
            return {n: (row, _for_upload(whole[n])) for n, row in rows.items() if any(row.values())}
    raise CourseError(
        f"{path} has no students under a heading such as '{id_columns[0]}'. "
        "Begin it with the row id,name or give its heading with --id-column."
    )


def _for_upload(row: Row) -> Row:
    """Who they are, and the headings of the platform's assignments. No grade is kept."""
    who = {name: _plain_id(row[name]) for name in _UPLOAD_COLUMNS if name in row}
    return who | {name: "" for name in row if re.fullmatch(r"\d+_\w+_(\(\d+\)|\[.*\|\d+)", name)}


def _is_canvas_extra(row: Row) -> bool:
    """Canvas lists each column's points, and a test student whose login is a long random one."""
    has_random_login = re.fullmatch("[0-9a-f]{32,}", row.get("sis_login_id", ""))
    name = row.get("student") or ", ".join(filter(None, map(row.get, ("lastname", "firstname"))))
    is_test = name in ("Student, Test", "Test Student") or has_random_login
    return name == "Points Possible" or bool(is_test and not row.get("sis_user_id"))


def _plain_id(text: str) -> str:
    """Spreadsheets keep leading zeros by writing ="007" or '007, and Brightspace by #007."""
    text = re.sub(r"^([0-9]+)\.0$", r"\1", text)  # As pandas writes a column that has a gap.
    return unicodedata.normalize("NFC", re.sub(r"""^="(.*)"$|^['#]""", r"\1", text))


def _student(place: str, row: Row, listed: Row) -> Student:
    parts = " ".join(filter(None, [row.get("first") or row.get("name"), row.get("last")]))
    name = parts if row.get("first") else row.get("name") or parts
    student = _plain_id(row.get("id", ""))
    if not student:
        raise CourseError(f"{place}: '{name}' has no id. Add one, or choose an --id-column.")
    if re.fullmatch(r"\d[.,]\d+E\+\d+", student):
        raise CourseError(f"{place}: a spreadsheet rounded the id to {student}. Save it as text.")
    if not _ID.fullmatch(student):
        raise CourseError(
            f"{place}: '{student}' cannot be an id, since an id names a folder. Use up to 64 "
            "letters and digits, with . @ + ' - or _ between them."
        )
    aliases = {_plain_id(text) for key, text in row.items() if key.startswith("alias")}
    name = unicodedata.normalize("NFC", name)
    return Student(student, name, (*sorted(aliases - {student, ""}),), listed)
