"""The gradebook, the attempts and the platforms' files as CSV, and each student's feedback."""

import csv
import hashlib
import io
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from course.delivery.teaching.classroom import Classroom
from course.delivery.teaching.counting import Entry
from course.delivery.teaching.grade_files import Grades, Table, grade_files
from course.delivery.teaching.hand_marks import Mark
from course.delivery.teaching.work import points_of
from course.plumbing.files import keep_a_copy, write_atomically
from course.plumbing.spreadsheets import as_spreadsheet_text

Row = dict[str, Any]
SUSPECT = "A file that is held back may be theirs, so no grade is uploaded."


@dataclass(frozen=True)
class Standing:
    """One student's attempts, and the one that counts."""

    entries: list[Entry] = field(default_factory=list)
    counted: Entry | None = None


@dataclass(frozen=True)
class Report:
    rows: list[Row]  # The files in doubt, and then the students.
    gradebook: Path
    attempts: Path
    feedback: Path
    uploads: list[Path]  # For the platforms' importers.
    kept: Path | None  # A copy of the last gradebook, if someone had edited it.


def write_reports(
    room: Classroom, blank: NotebookNode, standings: dict[str, Standing], unowned: list[Entry]
) -> Report:
    assignment = blank.metadata.assignment
    parts = {cell.id: points for cell in blank.cells if (points := points_of(cell)) is not None}
    rows, attempts = [], [_attempt_row(entry) for entry in unowned]
    suspects = {student for entry in unowned for student in entry.identity.suspects}
    students, final = room.students(), dict[str, float]()
    for student in students:
        standing, who = standings[student.id], {"id": student.id, "name": student.name}
        row: Row = who | {"out_of": sum(parts.values()), "status": "no submission"}
        for entry in standing.entries:
            found = who | _attempt_row(entry)
            attempts.append(found | {"is counted": "yes" if entry is standing.counted else ""})
            if entry is standing.counted:
                row |= found
                page = _page(assignment, row, entry)
                write_atomically(room.feedback_path(student.id, assignment), page)
        if student.id in suspects:
            row["notes"] = f"{SUSPECT} {row.get('notes', '')}".strip()
        elif "total" in row:
            final[student.id] = row["total"]
        rows += [] if student.has_left else [row]
    entries = [*unowned, *(entry for standing in standings.values() for entry in standing.entries)]
    counting = {standing.counted for standing in standings.values()}
    doubtful = sorted((e for e in entries if e.doubts), key=lambda entry: entry.attempt.file)
    rows = [_doubt_row(entry, entry in counting) for entry in doubtful] + rows

    path, feedback = room.folder / "gradebooks" / f"{assignment}.csv", room.folder / "feedback"
    listing = path.with_name(f"{assignment}_attempts.csv")
    shared = ["status", "points so far", "late", *parts, "notes", "file"]
    columns = ["id", "name", "attempt key", "is counted", "why it counts", "total", *shared]
    _write_csv(listing, _table(columns, attempts))
    present = [student for student in students if not student.has_left]
    uploads = []
    for platform, table in grade_files(
        Grades(assignment, sum(parts.values()), present, final)
    ).items():
        uploads.append(path.with_name(f"{assignment}_{platform}.csv"))
        # Blackboard asks for quotes around every cell.
        _write_csv(
            uploads[-1], table, csv.QUOTE_ALL if platform == "blackboard" else csv.QUOTE_MINIMAL
        )
    columns = ["id", "name", "total", "out_of", *shared, "feedback", "attempt key", "why it counts"]
    kept = _write_csv(path, _table(columns, rows))
    return Report(rows, path, listing, feedback / assignment, uploads, kept)


def _table(columns: list[str], rows: list[Row]) -> Table:
    return [columns, *([row.get(column) for column in columns] for row in rows)]


def _attempt_row(entry: Entry) -> Row:
    row = {"attempt key": entry.attempt.key, "file": entry.attempt.file, "status": "not marked"}
    row |= {"why it counts": entry.why or " ".join(entry.doubts), "notes": " ".join(entry.notes)}
    if entry.is_late:
        row |= {"late": "yes", "notes": f"It is late. {row['notes']}".strip()}
    if not (marks := entry.marks):
        return row
    waiting = sum(mark.points is None for mark in marks.values())
    return {
        **row,
        **{part: mark.points for part, mark in marks.items()},
        **({"total": entry.points} if entry.is_final else {}),
        "points so far": entry.points,
        "status": f"{waiting} to mark by hand" if waiting else "marked",
        "feedback": " ".join(f"{k}: {m.comment}" for k, m in marks.items() if m.comment),
    }


def _doubt_row(entry: Entry, counts: bool) -> Row:
    notes = ["Check this." if counts else "Held back.", *entry.doubts, *entry.notes]
    row = {"attempt key": entry.attempt.key, "file": entry.attempt.file}
    return row | {"status": "not marked", "notes": " ".join(notes)}


def _write_csv(path: Path, table: Table, quoting: Any = csv.QUOTE_MINIMAL) -> Path | None:
    def cell(value: Any) -> str:
        if isinstance(value, int | float):
            return f"{value:g}"
        return as_spreadsheet_text(value or "")

    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows(map(cell, row) for row in table)
    content = text.getvalue().encode("utf-8-sig")  # Excel needs the mark to show accents.
    stamp, kept = path.with_name(f".{path.stem}.sha256"), None
    if path.exists():
        found = hashlib.sha256(path.read_bytes()).hexdigest()
        if not stamp.exists() or stamp.read_text("ascii") != found:
            kept = keep_a_copy(path)
    write_atomically(path, content)
    write_atomically(stamp, hashlib.sha256(content).hexdigest())
    return kept


def _page(assignment: str, row: dict[str, Any], entry: Entry) -> str:
    """It gives the hints of failed tests, and never their code, so they can be used again."""

    def line(part: str, mark: Mark) -> str:
        points = "not marked yet" if mark.points is None else f"{mark.points:g} of {mark.out_of:g}"
        return "".join(f"<td>{escape(text)}</td>" for text in (part, points, mark.comment))

    title = escape(f"Assignment {assignment}: {row['name'] or row['id']}")
    so_far = "" if row["status"] == "marked" else " so far"
    notes = escape(" ".join(entry.notes_for_student))
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><title>{title}</title>
<style>
:root {{ color-scheme: light dark }}
body {{ font: 16px/1.5 sans-serif; max-width: 50em; margin: 2em auto; padding: 0 1em }}
td, th {{ text-align: left; vertical-align: top; padding: 4px 8px; border-top: 1px solid #888 }}
td:nth-child(2) {{ white-space: nowrap }}
</style>
<h1>{title}</h1>
<p><b>{entry.points:g} of {row["out_of"]:g} points{so_far}.</b> {notes}</p>
<p>The file marked is {escape(row["file"].rpartition("/")[2])}.</p>
<table><tr><th>Part</th><th>Points</th><th>Comment</th></tr>
{"".join(f"<tr>{line(*item)}</tr>" for item in entry.marks.items())}
</table></html>
"""
