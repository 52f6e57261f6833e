"""Read as much of a notebook as can be read. Its outputs, points and locks are all ignored."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from nbformat import NotebookNode

from course.errors import CourseError
from course.plumbing.spreadsheets import decoded

PICTURES = ("image/png", "image/jpeg")  # Not SVG, which can hold a script.
ID_LINE = re.compile(r"""^STUDENT *(?:: *\w+ *)?= *(["']?)(.*?)\1[ \t]*(?:#.*)?$""", re.MULTILINE)


@dataclass(frozen=True)
class Submission:
    cells: list[NotebookNode] = field(default_factory=list)  # Their id, type, source and pictures.
    notes: list[str] = field(default_factory=list)
    is_misplaced: bool = False  # It is another assignment's.

    @property
    def typed_ids(self) -> list[str]:
        """What its STUDENT lines say. There is usually one."""
        found = (match[2].strip() for c in self.cells for match in ID_LINE.finditer(c.source))
        return list(dict.fromkeys(filter(None, found)))


def read_submission(content: bytes, assignment: str) -> Submission:
    try:
        text = decoded(content, "It")
    except CourseError:
        text = ""
    notes = []
    try:
        notebook = json.loads(text)
        raw, metadata = list(notebook["cells"]), notebook.get("metadata")
    except (ValueError, KeyError, TypeError, RecursionError):
        raw, metadata = _salvage(text), None
        notes.append(f"The file is corrupt. {len(raw)} cells were recovered.")
    other = metadata.get("assignment", assignment) if isinstance(metadata, dict) else assignment
    if other != assignment:
        return Submission([], [f"It is the notebook of another assignment, {other}."], True)
    cells = [cell for cell in map(_plain, raw) if cell is not None]
    return Submission(cells, notes if cells else ["The file is corrupt, empty or not a notebook."])


def _salvage(text: str) -> list[Any]:
    """Every cell that is still whole, before the damage or after it."""
    cells = []
    for start in re.finditer(r'\{\s*"(cell_type|id|attachments)"', text):
        with suppress(ValueError, RecursionError):
            cells.append(json.JSONDecoder().raw_decode(text, start.start())[0])
    return [cell for cell in cells if "cell_type" in cell]


def _plain(raw: Any) -> NotebookNode | None:
    with suppress(KeyError, TypeError, AttributeError):
        name = raw.get("id")
        with suppress(KeyError, TypeError):
            name = raw["metadata"]["nbgrader"]["grade_id"]
        source = "".join(raw["source"]).replace("\r\n", "\n").encode(errors="replace").decode()
        cell = NotebookNode(id=str(name), cell_type=raw["cell_type"], source=source, pictures={})
        with suppress(TypeError, AttributeError):
            for file, forms in raw.get("attachments", {}).items():
                cell.pictures[file] = {
                    kind: "".join(forms[kind]) for kind in PICTURES if kind in forms
                }
        return cell
    return None
