"""An executed solution, whose outputs can go stale while its source stays the same."""

import copy
from dataclasses import dataclass

from nbformat import NotebookNode

from course.chapters.frame import DESCRIPTION
from course.delivery.authoring.data_reads import digests
from course.delivery.authoring.execute import execute
from course.delivery.authoring.notebooks import fingerprint
from course.delivery.authoring.targets import Target, read_notebook
from course.views.style import Html


@dataclass(frozen=True)
class Solution(Target):
    course_map: Html
    with_claims: NotebookNode  # This is what is run, so that a false claim stops the build.

    def is_current(self, found: NotebookNode) -> bool:
        same_map = all(shown["text/html"] == self.course_map.markup for shown in _maps(found))
        return super().is_current(found) and same_map and self._ran_as_it_would_now(found)

    def with_outputs(self, rerun: bool) -> NotebookNode:
        """If only the prose or the list of chapters has changed, nothing needs to run."""
        last = None if rerun else read_notebook(self.path)
        if not (notebook := self._with_outputs_of(last)):
            notebook = self._executed()
        for shown in _maps(notebook):
            shown["text/html"] = self.course_map.markup
        return notebook

    def _executed(self) -> NotebookNode:
        ran = execute(self.with_claims, self.path.name, record_widgets=True)
        notebook, outputs = copy.deepcopy(self.wanted), {c.id: c.outputs for c in _code(ran)}
        for count, cell in enumerate(_code(notebook), start=1):
            cell.outputs, cell.execution_count = outputs[cell.id], count
            for result in (output for output in cell.outputs if "execution_count" in output):
                result.execution_count = count
        notebook.metadata.update(data_read=ran.metadata["data_read"], code_run=self._code_to_run)
        return notebook

    @property
    def _code_to_run(self) -> str:
        return fingerprint(NotebookNode(cells=_code(self.with_claims)))

    def _ran_as_it_would_now(self, last: NotebookNode) -> bool:
        read = last.metadata.get("data_read", {})
        return last.metadata.get("code_run") == self._code_to_run and digests(read) == read

    def _with_outputs_of(self, last: NotebookNode | None) -> NotebookNode | None:
        if last is None or not self._ran_as_it_would_now(last):
            return None
        notebook = copy.deepcopy(self.wanted)
        for cell, earlier in zip(_code(notebook), _code(last), strict=True):
            cell.outputs, cell.execution_count = earlier.outputs, earlier.execution_count
        notebook.metadata.update({key: last.metadata[key] for key in ("data_read", "code_run")})
        return notebook


def _code(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def _maps(notebook: NotebookNode) -> list[NotebookNode]:
    shown = (output.get("data", {}) for cell in _code(notebook) for output in cell.outputs)
    return [data for data in shown if data.get("text/plain", "").startswith(f"<{DESCRIPTION}:")]
