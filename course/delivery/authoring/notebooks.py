"""Derive notebooks from a chapter's source, and recognise them later."""

import copy
import hashlib
import json
import re
from collections.abc import Callable
from pathlib import Path

import jupytext
from nbformat import NotebookNode

from course.chapters.contents import HEADER, SLIDES, read_contents
from course.delivery.authoring.chapter_lists import tour
from course.delivery.authoring.claims import at_full_size, without_claims
from course.errors import CourseError

NOTEBOOK_FORMAT = 1
BEGIN, END = "### BEGIN SOLUTION", "### END SOLUTION"
TOUR = "<!-- tour -->"  # Where a chapter wants the list of chapters.
DRAWING = "drawing"  # The tag of a cell whose code is folded away.
FOLDED = "# Draws a figure or a table. Click here to read the code.\n"
ANSWER = "**Answer.** "
BLANK_TEXT = "*Write your answer here. The solution notebook has ours.*"
_SOLUTION = re.compile(rf"^([ ]*){BEGIN}\n(.*?)^[ ]*{END}$", re.MULTILINE | re.DOTALL)
_BLANKS = {
    "code": r"\1# YOUR CODE HERE\n\1raise NotImplementedError",
    "markdown": rf"\1{BLANK_TEXT}",
}


def read_source(path: Path) -> NotebookNode:
    text = SLIDES.sub("", HEADER.sub("", path.read_text("utf-8-sig")))
    notebook = jupytext.reads(text.rstrip() + "\n", fmt="py:percent")
    for number, cell in enumerate(notebook.cells, start=1):
        if DRAWING in cell.metadata.get("tags", []):
            cell.source, cell.metadata["jupyter"] = FOLDED + cell.source, {"source_hidden": True}
        if TOUR in cell.source:
            cell.source = cell.source.replace(TOUR, tour(read_contents(path.parents[1])))
        markers = re.findall(f"{BEGIN}|{END}", cell.source)
        if markers != [BEGIN, END] * len(_SOLUTION.findall(cell.source)):
            raise CourseError(
                f"Cell {number} of {path.name} has unpaired solution markers. "
                f"Put '{BEGIN}' and '{END}' on lines of their own around each answer."
            )
        cell.id = f"cell-{number:03}"  # Fixed ids keep rebuilt notebooks' diffs small.
        cell.metadata.pop("lines_to_next_cell", None)
    notebook.metadata = {
        "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
        "language_info": {"name": "python"},
    }
    return notebook


def without_answers(cell: NotebookNode) -> str:
    return _SOLUTION.sub(_BLANKS.get(cell.cell_type, ""), cell.source)


def _with_code(notebook: NotebookNode, *changes: Callable[[str], str]) -> NotebookNode:
    """A copy. A cell that the changes leave empty is dropped, and the others keep their ids."""
    changed = copy.deepcopy(notebook)
    for cell in changed.cells:
        for change in changes if cell.cell_type == "code" else ():
            cell.source = change(cell.source)
    changed.cells = [cell for cell in changed.cells if cell.source.removeprefix(FOLDED).strip()]
    return changed


def _blank(source: NotebookNode) -> NotebookNode:
    notebook = copy.deepcopy(source)
    for cell in notebook.cells:
        cell.source = without_answers(cell)
    return notebook


def student_copy(source: NotebookNode) -> NotebookNode:
    notebook = _with_code(_blank(source), without_claims, at_full_size)
    for cell in notebook.cells:
        cell.metadata["origin"] = cell_digest(cell)  # So that an update can tell whose a cell is.
    return stamped(notebook)


def solution_copy(source: NotebookNode) -> NotebookNode:
    notebook = _with_code(source, without_claims, at_full_size)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = _SOLUTION.sub(rf"{ANSWER}\2", cell.source).rstrip()
        elif BEGIN in cell.source:
            # nbval then compares the check's verdict with the stored "Correct."
            cell.metadata["tags"] = [*cell.metadata.get("tags", []), "nbval-check-output"]
    return stamped(notebook)


def rehearsal(source: NotebookNode, solved: bool = True) -> NotebookNode:
    """What the tests run. Solved, it has the claims. Blank, it is a student's copy with sizes."""
    return _with_code(source) if solved else _with_code(_blank(source), without_claims)


def fingerprint(notebook: NotebookNode) -> str:
    """A digest of what people type. Running a notebook does not change it."""
    cells = [[cell.cell_type, cell.source] for cell in notebook.cells]
    return hashlib.sha256(json.dumps(cells).encode()).hexdigest()


def cell_digest(cell: NotebookNode) -> str:
    return hashlib.sha256(json.dumps([cell.cell_type, cell.source]).encode()).hexdigest()[:12]


def exercise_name(cell: NotebookNode) -> str | None:
    found = re.search(r"^@checked\s+(?:@.*\s+)*(?:def|class) (\w+)", cell.source, re.MULTILINE)
    return found[1] if found and cell.cell_type == "code" else None


def defines(cell: NotebookNode, name: str) -> bool:
    return bool(re.search(rf"^(def|class) {name}\b", cell.source, re.MULTILINE))


def is_edited(notebook: NotebookNode) -> bool:
    return notebook.metadata.get("course", {}).get("fingerprint") != fingerprint(notebook)


def stamped(notebook: NotebookNode) -> NotebookNode:
    stamp = {"format_version": NOTEBOOK_FORMAT, "fingerprint": fingerprint(notebook)}
    notebook.metadata["course"] = stamp
    return notebook
