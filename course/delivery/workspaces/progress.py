"""`course progress`: check the exercises as they are saved now, without running the chapters."""

import ast
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode

from course.chapters.sources import is_definition
from course.delivery.authoring.notebooks import cell_digest, defines, exercise_name
from course.delivery.authoring.targets import read_notebook
from course.delivery.cells.runner import Cell, Limits, run_cells
from course.delivery.workspaces.workspace import chapters_in

# As in the chapters, the library's function stands in for a wrong one that a later one calls.
_CHECKER = """
from course.chapters.gathering import all_exercises
from course.chapters.sources import find_solved_files
find_solved_files()
_verdicts = {}
def _checked(attempt):
    exercise = all_exercises()[attempt.__name__]
    verdict = _verdicts[attempt.__name__] = exercise.judge(attempt)
    return attempt if verdict.status == "correct" else exercise.solution
"""
_REPORT = """
import json
verdict = _verdicts.get({name!r}) or all_exercises()[{name!r}].judge({name})
print(json.dumps([verdict.status, verdict.message]))
"""


@dataclass(frozen=True)
class Standing:
    chapter: str
    exercise: str
    status: str  # "correct", "blank" or "wrong"
    message: str


def progress(folder: Path, chapters: Sequence[str] = (), seconds: float = 20) -> list[Standing]:
    """One process serves all the chapters, since starting it takes longer than the checks."""
    plan = [Cell("given", "from course.chapters.gathering import all_exercises; all_exercises()")]
    standings: dict[tuple[str, str], tuple[str, str]] = {}
    reports = {}  # For each attempt, the places in the plan of its cell and of its verdict.
    for target in chapters_in(folder, chapters):
        notebook = read_notebook(target.path)
        damaged = notebook is None and target.path.exists()
        cells = [cell for cell in notebook.cells if cell.cell_type == "code"] if notebook else []
        ours = set(map(cell_digest, target.wanted.cells))
        theirs = [c for c in cells if cell_digest(c) not in {c.metadata.get("origin"), *ours}]
        places = {}
        if theirs:
            plan += [Cell("own", "%reset -f"), Cell("own", _CHECKER)]
            for cell in cells:
                places[exercise_name(cell)] = len(plan)
                plan += _to_run(cell, is_theirs=cell in theirs)
        for name in filter(None, map(exercise_name, target.wanted.cells)):
            key = target.path.stem, name
            standings[key] = ("wrong", "The notebook cannot be read.") if damaged else ("blank", "")
            if any(defines(cell, name) for cell in theirs):
                reports[key] = places.get(name, len(plan)), len(plan)
                plan.append(Cell("own", _REPORT.format(name=name)))

    results = run_cells(plan, Limits(seconds, sandbox=False)) if reports else []
    for key, (attempt, report) in reports.items():
        if results[report].failure:
            standings[key] = "wrong", results[attempt].failure or results[report].failure
        else:
            standings[key] = tuple(json.loads(results[report].printed.splitlines()[-1]))
    return [Standing(*key, *verdict) for key, verdict in standings.items()]


def _to_run(cell: NotebookNode, is_theirs: bool) -> list[Cell]:
    """An exercise's cell, or else just what an exercise might use: not a chapter's experiments."""
    if exercise_name(cell):
        return [Cell("own", re.sub(r"^@checked\b", "@_checked", cell.source, flags=re.MULTILINE))]
    try:
        statements = ast.parse(TransformerManager().transform_cell(cell.source)).body
    except (SyntaxError, ValueError):
        return []
    return [
        Cell("own", ast.unparse(statement))
        for statement in statements
        if is_definition(statement) or (is_theirs and isinstance(statement, ast.Assign))
    ]
