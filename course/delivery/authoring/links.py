"""The links at the top and the bottom of every chapter."""

from collections.abc import Sequence
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from course.chapters.contents import Chapter
from course.delivery.authoring.notebooks import read_source

LINKS_ID = "links"
SOLUTION_NOTICE = "**This is the solution.**"


def linked_source(path: Path, chapters: Sequence[Chapter], for_students: bool) -> NotebookNode:
    """Both kinds of copy lie one folder below the manual. Either leads on to the student's own."""
    notebook = read_source(path)
    here = [chapter.stem for chapter in chapters].index(path.stem)
    folder = "" if for_students else "../notebooks/"
    links = [f"[← {c.name}]({folder}{c.stem}.ipynb)" for c in chapters[:here][-1:]]
    if for_students:
        links.append(f"[Solution](../solutions/{path.stem}.ipynb)")
    else:
        links.append(f"{SOLUTION_NOTICE} [Your own copy]({folder}{path.stem}.ipynb)")
    links += ["[Glossary](../docs/glossary.md)"]
    links += [f"[{c.name} →]({folder}{c.stem}.ipynb)" for c in chapters[here + 1 :][:1]]
    line = " · ".join(links)
    title, _, rest = notebook.cells[0].source.partition("\n")
    notebook.cells[0].source = f"{title}\n\n{line}\n{rest}"
    notebook.cells.append(new_markdown_cell(line, id=LINKS_ID))
    return notebook
