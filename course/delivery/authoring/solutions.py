"""An executed solution, whose outputs can go stale while its source stays the same."""

import copy
from dataclasses import dataclass

from nbformat import NotebookNode

from course.chapters.course_map import DESCRIPTION
from course.delivery.authoring.data_reads import digests
from course.delivery.authoring.execute import execute
from course.delivery.authoring.targets import Target, read_notebook
from course.views.style import Html


@dataclass(frozen=True)
class Solution(Target):
    course_map: Html

    def is_current(self, found: NotebookNode) -> bool:
        same_map = all(shown["text/html"] == self.course_map.markup for shown in _maps(found))
        return super().is_current(found) and same_map and _read_todays_data(found)

    def with_outputs(self, rerun: bool) -> NotebookNode:
        """If only the prose or the list of chapters has changed, nothing needs to run."""
        last = None if rerun else read_notebook(self.path)
        if not (notebook := self._with_outputs_of(last)):
            notebook = execute(self.wanted, self.path.name, record_widgets=True)
        for shown in _maps(notebook):
            shown["text/html"] = self.course_map.markup
        return notebook

    def _with_outputs_of(self, last: NotebookNode | None) -> NotebookNode | None:
        if last is None or not _read_todays_data(last):
            return None
        notebook = copy.deepcopy(self.wanted)
        code, ran = _code(notebook), _code(last)
        if [cell.source for cell in ran] != [cell.source for cell in code]:
            return None
        for cell, earlier in zip(code, ran, strict=True):
            cell.outputs, cell.execution_count = earlier.outputs, earlier.execution_count
        notebook.metadata["data_read"] = last.metadata.get("data_read", {})
        return notebook


def _code(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def _maps(notebook: NotebookNode) -> list[NotebookNode]:
    shown = (output.get("data", {}) for cell in _code(notebook) for output in cell.outputs)
    return [data for data in shown if data.get("text/plain", "").startswith(f"<{DESCRIPTION}:")]


def _read_todays_data(notebook: NotebookNode) -> bool:
    read = notebook.metadata.get("data_read", {})
    return digests(read) == read
