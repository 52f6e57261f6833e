"""Run one student's own code against the master's tests."""

import copy
import re
import threading
from dataclasses import dataclass

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from course.delivery.cells.runner import Cell, Limits, Result, run_cells
from course.delivery.teaching.hints import hint_for
from course.delivery.teaching.work import ID_CELL, Work, id_line, is_answer, is_test, is_written

MAX_NOTE = 200  # Characters.
NO_ANSWER = "There is no answer."
LOOK_ELSEWHERE = "*This cell was left blank. Look at the text shown with the other questions.*"


@dataclass(frozen=True)
class Graded:
    notebook: NotebookNode  # For a marker to read in Formgrader.
    failures: dict[str, str]  # By the name of the test. The student may read them.
    notes: list[str]
    met_a_limit: bool
    lacked_a_package: bool


def autograde(
    master: NotebookNode,
    blank: NotebookNode,
    work: Work,
    student: str,
    limits: Limits,
    stop: threading.Event | None = None,
) -> Graded:
    """Our cells run first, then the student's in their own order, and then the tests.

    Every visible test has run before any hidden one is sent, so its failure can give none away.
    """
    code = [cell for cell in master.cells if cell.cell_type == "code" and not is_answer(cell)]
    tests = list(filter(is_test, code))
    visible = {cell.id: cell.source for cell in blank.cells}
    given = [id_line(student), *(c.source for c in code if not is_test(c) and c.id != ID_CELL)]
    plan = [Cell("given", source) for source in given]
    plan += [Cell("own", source) for _, source in work.code]
    first_test = len(plan)
    plan += [Cell("test", visible[test.id]) for test in tests]
    plan += [Cell("test", test.source, after=first_test + i) for i, test in enumerate(tests)]
    results = run_cells(plan, limits, stop) if work.code else [Result(NO_ANSWER)] * len(plan)
    own = results[len(given) : first_test]
    of_visible = results[first_test : first_test + len(tests)]
    of_whole = results[first_test + len(tests) :]

    names = [name or "An added cell" for name, _ in work.code]
    notes = [
        f"{name}: {result.failure[:MAX_NOTE]}"
        for name, result in zip(names, own, strict=True)
        if result.failure and plainly(result.failure) != NO_ANSWER
    ]
    notebook = _filled_in(blank, work, own)
    cells = {cell.id: cell for cell in notebook.cells}
    cells[ID_CELL].source = given[0]
    failures = {}
    for test, seen, whole in zip(tests, of_visible, of_whole, strict=True):
        verdict = seen if seen.failure else whole
        cells[test.id].source = test.source
        cells[test.id].outputs = _outputs(Result(verdict.failure))
        if seen.failure or whole.killed:
            failures[test.id] = verdict.failure
        elif whole.failure:
            failures[test.id] = hint_for(whole.failure, test.source, "\n".join(visible.values()))
        if _met_a_limit(verdict):
            notes.append(f"{test.id}: {failures[test.id][:MAX_NOTE]}")
    lacked = any(r.failure.startswith(("ModuleNotFoundError", "ImportError")) for r in results)
    return Graded(notebook, failures, notes, any(map(_met_a_limit, results)), lacked)


def _met_a_limit(result: Result) -> bool:
    return result.killed or result.failure.startswith("MemoryError")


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
    for (name, source), result in zip(work.code, results, strict=True):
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
