"""Grades in the form that Canvas, Moodle or Blackboard imports."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from course.delivery.teaching.roster import Student
from course.plumbing.spreadsheets import column_name

Table = list[list[Any]]


class Grades(NamedTuple):
    assignment: str
    out_of: float
    students: Sequence[Student]
    points: Mapping[str, float]  # By id. Only those that are final.

    def column_number(self, ending: str) -> str:
        """The platform's own number for this assignment, if the class list had its column."""
        pattern = re.compile(rf"{re.escape(column_name(self.assignment))}_{ending}")
        headings = (heading for student in self.students for heading in student.listed)
        return next((match[1] for match in map(pattern.fullmatch, headings) if match), "")


def grade_files(grades: Grades) -> dict[str, Table]:
    """For the platform that the class list came from or, if that is not known, for all three."""
    platforms = {student.platform for student in grades.students} - {""}
    return {
        name: write(grades) for name, write in _WRITERS.items() if name in (platforms or _WRITERS)
    }


def _canvas(grades: Grades) -> Table:
    """It needs these headings in this order. `ID` is Canvas's own number, and so may be blank."""
    number = grades.column_number(r"\((\d+)\)")
    heading = f"{grades.assignment} ({number})" if number else grades.assignment
    table: Table = [["Student", "ID", "SIS User ID", "SIS Login ID", "Section", heading]]
    table.append(["    Points Possible", "", "", "", "", grades.out_of])
    for student in grades.students:
        own = student.listed if student.platform == "canvas" else {"sis_user_id": student.id}
        ids = [own.get(name, "") for name in ("id", "sis_user_id", "sis_login_id", "section")]
        table.append([student.name or student.id, *ids, grades.points.get(student.id)])
    return table


def _moodle(grades: Grades) -> Table:
    """One column that everyone has. Moodle gives a row with a blank there to the student above."""
    keys = {"ID number": "id_number", "Email address": "email_address", "Username": "username"}
    whole = [h for h, key in keys.items() if all(s.listed.get(key) for s in grades.students)]
    table: Table = [[whole[0] if whole else "ID number", "Name", grades.assignment]]
    for student in grades.students:
        who = student.listed[keys[whole[0]]] if whole else student.id
        table.append([who, student.name, grades.points.get(student.id)])
    return table


def _blackboard(grades: Grades) -> Table:
    """It knows a student by the username, and a column by the number after the bar."""
    number = grades.column_number(r"\[.*\]_\|(\d+)")
    heading = f"{grades.assignment} [Total Pts: {grades.out_of:g} Score] |{number}"
    table: Table = [
        ["Last Name", "First Name", "Username", heading if number else grades.assignment]
    ]
    for student in grades.students:
        names = [
            student.listed.get("last_name", student.name),
            student.listed.get("first_name", ""),
        ]
        username = student.listed.get("username") or student.id
        table.append([*names, username, grades.points.get(student.id)])
    return table


_WRITERS: dict[str, Callable[[Grades], Table]] = {
    "canvas": _canvas,
    "moodle": _moodle,
    "blackboard": _blackboard,
}
