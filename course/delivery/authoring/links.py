"""The links at the top and the bottom of every chapter."""

from collections.abc import Sequence
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from course.chapters.contents import Chapter
from course.delivery.authoring.notebooks import read_source

LINKS_ID = "links"


def linked_source(path: Path, chapters: Sequence[Chapter], for_students: bool) -> NotebookNode:
    """Both kinds of copy lie one folder below the manual, beside the other chapters."""
    notebook = read_source(path)
    here = [chapter.stem for chapter in chapters].index(path.stem)
    links = [f"[← {c.name}]({c.stem}.ipynb)" for c in chapters[:here][-1:]]
    links += [f"[Solution](../solutions/{path.stem}.ipynb)"] * for_students
    links += ["[Glossary](../docs/glossary.md)"]
    links += [f"[{c.name} →]({c.stem}.ipynb)" for c in chapters[here + 1 :][:1]]
    line, opening = " · ".join(links), notebook.cells[0]
    title, _, rest = opening.source.partition("\n")
    opening.source = f"{title}\n\n{line}\n{rest}"
    notebook.cells.append(new_markdown_cell(line, id=LINKS_ID))
    return notebook
