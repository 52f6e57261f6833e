"""Turn an assignment's source into nbgrader's master notebook, and that into handouts."""

import copy
from pathlib import Path

from nbformat import NotebookNode
from nbgrader import preprocessors

from course.delivery.authoring.notebooks import BEGIN, read_source, stamped
from course.delivery.teaching.work import ID_CELL, id_line
from course.errors import CourseError

HIDDEN = "### BEGIN HIDDEN TESTS"


def find_assignment(wanted: str, names: list[str]) -> str:
    """By its name, such as 2_loop, or either half of that."""
    tidy = Path(wanted).stem.lower().lstrip("0")
    for name in names:
        if tidy in (name.lower(), *name.lower().split("_", 1)):
            return name
    raise CourseError(f"Unknown assignment '{wanted}'. Choose from: {', '.join(names)}.")


def master_copy(path: Path) -> NotebookNode:
    """A cell with an answer is the student's, and any other is locked. `points` get it marked."""
    notebook = read_source(path)
    for cell in notebook.cells:
        name, points = cell.metadata.get("name"), cell.metadata.get("points")
        answer = BEGIN in cell.source
        if not name and (answer or points is not None or HIDDEN in cell.source):
            raise CourseError(f'{path}: {cell.id} is an answer or a test, so give it a name="...".')
        if HIDDEN in cell.source and points is None:
            raise CourseError(f"{path}: the cell '{name}' has hidden tests, so give it points=N.")
        cell.id, cell.metadata = name or cell.id, NotebookNode()
        if name != ID_CELL:
            role = {"solution": answer, "grade": points is not None, "locked": not answer}
            role |= {} if points is None else {"points": points}
            cell.metadata["nbgrader"] = {"grade_id": cell.id, "schema_version": 3, **role}
    ids = [cell.id for cell in notebook.cells]
    if ID_CELL not in ids or len(set(ids)) < len(ids):
        raise CourseError(f'{path} needs a cell with name="{ID_CELL}", and no name used twice.')
    notebook.metadata["assignment"] = path.stem
    return stamped(notebook)


def _resources(db_url: str, assignment: str) -> dict:
    """What nbgrader's preprocessors need to know."""
    place = {"assignment": assignment, "notebook": assignment, "student": ".", "db_url": db_url}
    return {"nbgrader": place}


def blank_copy(master: NotebookNode, db_url: str | None = None) -> NotebookNode:
    """As `nbgrader generate_assignment` does. Given a gradebook, record the cells in it."""
    steps = [
        preprocessors.LockCells,
        preprocessors.ClearSolutions,
        preprocessors.ComputeChecksums,
        *([preprocessors.SaveCells] if db_url else []),
        preprocessors.ClearHiddenTests,
        preprocessors.ClearMarkScheme,
        preprocessors.ComputeChecksums,
        preprocessors.CheckCellMetadata,
    ]
    notebook = copy.deepcopy(master)
    for step in steps:
        notebook, _ = step().preprocess(
            notebook, _resources(db_url or "", master.metadata.assignment)
        )
    return notebook


def handout(blank: NotebookNode, student: str = "") -> NotebookNode:
    """Without a student, the copy that suits everyone: each types in their own id."""
    line = id_line(student) + ("" if student else "  # Type your id between the quotes.")
    cells = [NotebookNode(c, source=line) if c.id == ID_CELL else c for c in blank.cells]
    # For `course check`, which must not trust cells that the student can edit.
    metadata = NotebookNode(
        blank.metadata, released=blank.cells, students=[student] * bool(student)
    )
    return stamped(NotebookNode(blank, cells=cells, metadata=metadata))
