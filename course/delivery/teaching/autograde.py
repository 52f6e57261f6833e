"""Run one student's own code against the master's tests."""

import copy
import re
import threading
from dataclasses import dataclass

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from course.delivery.cells.runner import Cell, Limits, Result, run_cells
from course.delivery.teaching.work import ID_CELL, Work, id_line, is_answer, is_test, is_written

_REACHES_OUT = re.compile(
    r"sys\.modules|_getframe|\b(gc|inspect|ctypes|subprocess|socket)\b|__code__"
)
NO_ANSWER = "There is no answer."
LOOK_ELSEWHERE = "*This cell was left blank. Look at the text shown with the other questions.*"


@dataclass(frozen=True)
class Graded:
    notebook: NotebookNode  # For a marker to read in Formgrader.
    failures: dict[str, str]  # By the name of the test.
    notes: list[str]
    met_a_limit: bool


def autograde(
    master: NotebookNode,
    blank: NotebookNode,
    work: Work,
    student: str,
    limits: Limits,
    stop: threading.Event | None = None,
) -> Graded:
    """Our cells run first, then the student's in their own order, and then the tests."""
    code = [cell for cell in master.cells if cell.cell_type == "code" and not is_answer(cell)]
    tests = list(filter(is_test, code))
    given = [id_line(student), *(c.source for c in code if not is_test(c) and c.id != ID_CELL)]
    plan = [Cell("given", source) for source in given]
    plan += [Cell("own", source) for _, source in work.code]
    plan += [Cell("test", cell.source) for cell in tests]
    unanswered = [Result(NO_ANSWER)] * len(tests)
    results = run_cells(plan, limits, stop)[len(given) :] if work.code else unanswered

    names = [name or "An added cell" for name, _ in work.code] + [test.id for test in tests]
    stopped = [
        f"{name}: {result.failure}"
        for name, result in zip(names, results, strict=True)
        if result.killed or result.failure.startswith("MemoryError")
    ]
    reaches_out = any(_REACHES_OUT.search(source) for _, source in work.code)
    notes = ["Its code may reach outside the notebook. Read it."] * reaches_out + stopped

    notebook = _filled_in(blank, work, results)
    cells, failures = {cell.id: cell for cell in notebook.cells}, dict[str, str]()
    cells[ID_CELL].source = given[0]
    for test, verdict in zip(tests, results[len(work.code) :], strict=True):
        cells[test.id].source, cells[test.id].outputs = (
            test.source,
            _outputs(Result(verdict.failure)),
        )
        failures |= {test.id: verdict.failure} if verdict.failure else {}
    return Graded(notebook, failures, notes, bool(stopped))


def plainly(failure: str) -> str:
    is_blank = failure.startswith("NotImplementedError")
    return NO_ANSWER if is_blank else failure.removeprefix("AssertionError: ")


def _filled_in(blank: NotebookNode, work: Work, results: list[Result]) -> NotebookNode:
    """The student's work in its places for a marker to read, and any other code at the end."""
    notebook = copy.deepcopy(blank)
    for cell in filter(is_written, notebook.cells):
        text = work.written.get(cell.id) or (LOOK_ELSEWHERE if work.moved else cell.source)
        # A space after "<" keeps HTML from being run in the marker's browser.
        cell.source = re.sub(r"<(?=[A-Za-z/!?])", "< ", text)
        if pasted := {name: forms for name, forms in work.pictures.items() if name in text}:
            cell.attachments = pasted
    empty, added = {cell.id: cell for cell in notebook.cells if is_answer(cell)}, []
    for (name, source), result in zip(work.code, results, strict=False):
        if (place := empty.pop(name, None)) is None:
            added.append(place := new_code_cell())
        place.source, place.outputs = source, _outputs(result)
    if added:
        notebook.cells += [new_markdown_cell("## Code that the student added"), *added]
    return notebook


def _outputs(result: Result) -> list[NotebookNode]:
    if result.failure:
        return [new_output("error", ename="Failed", evalue="", traceback=[result.failure])]
    return [new_output("stream", name="stdout", text=result.printed)] if result.printed else []
