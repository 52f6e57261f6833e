"""`course check`: what the marker will make of a file, as far as a student may know it."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from course.delivery.cells.runner import Limits
from course.delivery.cells.sandbox import why_no_sandbox
from course.delivery.teaching.autograde import autograde, plainly
from course.delivery.teaching.downloads import LARGEST_FILE_MB
from course.delivery.teaching.identity import Directory
from course.delivery.teaching.roster import Student
from course.delivery.teaching.submissions import ID_LINE, read_submission
from course.delivery.teaching.work import ID_CELL, is_answer, is_test, is_written, work_in
from course.errors import CourseError
from course.plumbing.spreadsheets import decoded, read_bytes


@dataclass(frozen=True)
class Finding:
    is_fine: bool
    text: str


def check(path: Path, students: list[Student] | None = None) -> list[Finding]:
    """The marker's own code, with the visible tests as they were released."""
    content = read_bytes(path, LARGEST_FILE_MB)
    blank = _handout_in(content, path)
    assignment = blank.metadata.assignment
    submission = read_submission(content, assignment)
    if students is None:  # The only ids known are those in the file, and in a handout's name.
        in_name = re.findall(rf"^{re.escape(assignment)}_(\d{{3,}})(?![^\W_])", path.stem)
        ids = (*submission.typed_ids, *blank.metadata.get("students", []), *in_name)
        students = list(map(Student, ids))
    identity = Directory(students, assignment).identify(path.name, submission.typed_ids)
    if not submission.typed_ids:
        return [Finding(False, 'Type your id between the quotes in STUDENT = "", and save.')]
    if not identity.student or identity.note:
        return [Finding(False, f"{identity.note} Put your own id in STUDENT and in its name.")]

    work = work_in(submission, [blank])
    graded = autograde(blank, blank, work, identity.student, Limits(sandbox=not why_no_sandbox()))
    findings = [Finding(True, f"It is {identity.student}'s {assignment}.")]
    for cell in blank.cells:
        if is_test(cell):
            failure = plainly(graded.failures.get(cell.id, ""))
            findings.append(Finding(not failure, f"{cell.id}: {failure or 'passes'}"))
        elif is_written(cell):
            is_there = cell.id in work.written
            findings.append(Finding(is_there, f"{cell.id}: {'written' if is_there else 'blank'}"))
    return findings + [Finding(True, note) for note in (*work.notes, *graded.notes)]


def _handout_in(content: bytes, path: Path) -> NotebookNode:
    """A handout carries a copy of its own cells. Without that, its cells must do."""
    try:
        notebook = nbformat.v4.to_notebook_json(json.loads(decoded(content, path)))
        notebook.metadata.setdefault("assignment", "assignment")
        notebook.cells = notebook.metadata.get("released") or _as_released(notebook.cells)
        is_handout = any(map(is_test, notebook.cells)) and ID_CELL in [c.id for c in notebook.cells]
    except (ValueError, AttributeError, KeyError, TypeError):
        is_handout = False
    if not is_handout:
        raise CourseError(
            f"{path} is damaged, or is not an assignment's notebook. For a chapter, use "
            "`course progress`."
        )
    return notebook


def _as_released(cells: list[NotebookNode]) -> list[NotebookNode]:
    """Those that nbgrader has labelled, with the answers taken out again."""
    found = {}
    for cell in cells:
        if name := cell.metadata.get("nbgrader", {}).get("grade_id"):
            source = "YOUR ANSWER HERE" if is_answer(cell) else cell.source
            found[name] = NotebookNode(cell, id=name, source=source)
        elif ID_LINE.search(cell.source):
            found[ID_CELL] = NotebookNode(cell, id=ID_CELL, source="")
    return list(found.values())
