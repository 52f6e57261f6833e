"""`course book`: the chapters, the manual and the library's reference, as a static site."""

import io
import re
import shutil
import tempfile
from pathlib import Path
from textwrap import indent
from typing import Any

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell
from sphinx.application import Sphinx
from sphinx.util.docutils import docutils_namespace, patch_docutils

from course.chapters.contents import by_part, number_of, read_contents
from course.delivery.authoring.execute import without_colours
from course.delivery.authoring.links import SOLUTION_NOTICE
from course.delivery.authoring.notebooks import ANSWER, BEGIN, DRAWING, END, without_answers
from course.delivery.publishing.parts import (
    MATHJAX,
    STATIC,
    copy_scripts,
    output_markup,
    prepare_folder,
    solved_chapters,
)
from course.delivery.publishing.slides import build_slides
from course.errors import CourseError

# Only these pages go in, so no answer to an assignment or to the exam can.
PAGES = {
    "For students": "docs/ contents setup glossary notation ancestors",
    "For instructors": "teaching/ guide chapters reading marking capstone exam",
    "Manual": "docs/ diagnose your-trl-script api lens commands methods library compare arena "
    "pretrained your-task results formats maintaining",
}
_OWN_COPY = re.compile(rf"{re.escape(SOLUTION_NOTICE)} \[Your own copy\]\(.*?\) · ")
MODULES = (
    *("functional", "episodes", "tasks", "policies", "credit", "losses", "truth"),
    *("training", "training.trl_trainer", "arena", "experiments", "views", "homework"),
)
SETTINGS = {
    "project": "Credit Where Due",
    "html_title": "Credit Where Due",
    "extensions": ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.mathjax"],
    "html_theme": "furo",
    "html_show_copyright": False,
    "html_copy_source": False,
    "html_domain_indices": False,
    "html_static_path": ["_static"],
    "html_css_files": ["outputs.css", "lens.css", "book.css"],
    "html_js_files": ["lens.js", "playback.js", "book.js"],
    "mathjax_path": MATHJAX,
    "myst_enable_extensions": ["dollarmath"],
    "myst_heading_anchors": 3,
    "nb_execution_mode": "off",
    "nb_code_prompt_show": "Show the answer",
    "nb_code_prompt_hide": "Hide the answer",
    "default_role": "code",
    "highlight_language": "text",
    "autodoc_member_order": "bysource",
    "autodoc_inherit_docstrings": False,
    "python_maximum_signature_line_length": 90,
    "toc_object_entries_show_parents": "hide",
}


def build_book(root: Path, folder: Path, handouts: bool = True) -> Path:
    """Return the front page. Any warning is an error, and a broken link is a warning."""
    chapters = solved_chapters(root)
    prepare_folder(folder, ours=["slides"])
    with tempfile.TemporaryDirectory() as scratch:
        pages, warnings = Path(scratch, "pages"), io.StringIO()
        _write_pages(root, chapters, pages)
        (pages / "conf.py").write_text(
            "".join(f"{name} = {value!r}\n" for name, value in SETTINGS.items())
            + f"nb_output_folder = {str(Path(scratch, 'outputs'))!r}\n",
            "utf-8",
        )
        with patch_docutils(pages), docutils_namespace():
            site = Path(scratch, "site")
            app = Sphinx(pages, pages, site, Path(scratch, "trees"), "html", {}, None, warnings)
            app.connect("autodoc-process-docstring", _keep_columns)
            app.build()
        if problems := without_colours(warnings.getvalue()).replace(f"{pages}/", ""):
            raise CourseError(f"The book has faults, so it was not written.\n{problems}")
        shutil.copytree(site, folder, dirs_exist_ok=True)
    build_slides(root, folder / "slides", handouts=handouts)
    return folder / "index.html"


def _keep_columns(*event: Any) -> None:
    """Our docstrings list options in aligned columns, which only a literal block preserves."""
    lines = event[-1]
    paragraphs = [
        f"::\n\n{indent(text, '    ')}" if re.search(r"\S  +\S", text) else text
        for text in "\n".join(lines).split("\n\n")
    ]
    lines[:] = "\n\n".join(paragraphs).split("\n")


def _write_pages(root: Path, chapters: dict[str, NotebookNode], pages: Path) -> None:
    copy_scripts(pages / "_static", STATIC / "book.css", STATIC / "book.js")
    shutil.copyfile(root / "LICENSE", pages / "LICENSE")
    for name in ("solutions", "docs", "teaching", "api"):
        (pages / name).mkdir()
    contents = {
        part: [f"solutions/{chapter.stem}" for chapter in own]
        for part, own in by_part(read_contents(root)).items()
    }
    glossary = (root / "docs/glossary.md").read_text("utf-8")
    for name, notebook in chapters.items():
        page = _as_a_page(name, notebook)
        _index_terms(page, number_of(name), glossary)
        nbformat.write(page, pages / "solutions" / f"{name}.ipynb")
    for part, listing in PAGES.items():
        place, *names = listing.split()
        contents[part] = [place + name for name in names]
        for name in contents[part]:
            shutil.copyfile(root / f"{name}.md", pages / f"{name}.md")
    shutil.copyfile(root / "CHANGELOG.md", pages / "CHANGELOG.md")
    contents["Manual"].append("CHANGELOG")
    contents["Library reference"] = [f"api/{module}" for module in MODULES]
    for module in MODULES:
        (pages / "api" / f"{module}.rst").write_text(
            # Left out of the search, which should lead to the chapter that teaches a term.
            f":no-search:\n\ncourse.{module}\n{'=' * (7 + len(module))}\n\n"
            f".. automodule:: course.{module}\n   :members:\n   :undoc-members:\n",
            "utf-8",
        )

    # On the front page, the picture of the lens gives way to chapter 00's first.
    outputs = [o for cell in next(iter(chapters.values())).cells for o in cell.get("outputs", [])]
    lens = [output_markup(o) for o in outputs if o.get("metadata", {}).get("lens")][0]
    front = re.sub(
        r"!\[.*\]\(docs/lens\.png\)",
        lambda _: f"```{{raw}} html\n{lens}\n```",
        (root / "README.md").read_text("utf-8"),
    )
    front += f"\n{_link('slides/index.html', 'The slides of every chapter')}\n"
    for part, names in contents.items():
        front += "\n".join(["\n```{toctree}", ":hidden:", f":caption: {part}", *names, "```\n"])
    (pages / "index.md").write_text(front, "utf-8")


def _as_a_page(name: str, notebook: NotebookNode) -> NotebookNode:
    """Fold every answer away, so that a reader can try first."""
    page = nbformat.from_dict(notebook)
    page.metadata.language_info.pygments_lexer = "python"
    cells = []
    for cell in page.cells:
        if cell.cell_type == "markdown":  # A reader of the book has no copy of their own.
            cell.source = _OWN_COPY.sub("", cell.source).replace("](../notebooks/", "](")
        if cell.cell_type == "markdown" and cell.source.startswith(ANSWER):
            answer = cell.source.removeprefix(ANSWER)
            cell.source = f"<details><summary>Answer</summary>\n\n{answer}\n</details>"
        elif cell.cell_type == "code" and BEGIN in cell.source:
            cells.append(new_markdown_cell(f"```python\n{without_answers(cell)}\n```"))
            cell.source = re.sub(rf"^ *({BEGIN}|{END})\n?", "", cell.source, flags=re.MULTILINE)
            cell.metadata.tags, cell.outputs = ["hide-input"], []
        elif DRAWING in cell.metadata.get("tags", []):
            cell.metadata.tags = ["remove-input"]
        for output in cell.get("outputs", []):
            if markup := output_markup(output):
                output.data["text/html"], output.metadata = markup, {}
            elif "data" in output:
                output.data = {"text/plain": output.data["text/plain"]}
        cells.append(cell)
    links = [_link(f"../slides/{name}.html", "Slides for this chapter")]
    links.append(_link("../slides/index.html", "All slides"))
    page.cells = [cells[0], new_markdown_cell(f"<p>{' · '.join(links)}</p>"), *cells[1:]]
    return page


def _index_terms(page: NotebookNode, chapter: str, glossary: str) -> None:
    """So that a search for a term leads first to the chapter that the glossary gives for it."""
    for terms in re.findall(rf"^\| ([^|]+) \({chapter}[,)]", glossary, re.MULTILINE):
        for term in terms.lower().split(", "):
            prose = (cell for cell in page.cells if cell.cell_type == "markdown")
            if first := next((cell for cell in prose if term in cell.source.lower()), None):
                entry = f"```{{index}} ! {term}\n```"
                page.cells.insert(page.cells.index(first), new_markdown_cell(entry))


def _link(target: str, text: str) -> str:
    """In HTML, since Sphinx would look for a page of its own."""
    return f'<a href="{target}">{text}</a>'
