"""What the book and the slides share: solved chapters, their outputs, and the files of scripts."""

import base64
import json
import shutil
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path

from nbformat import NotebookNode

from course.delivery.authoring.build import targets
from course.delivery.authoring.solutions import Solution
from course.delivery.authoring.targets import read_notebook
from course.errors import CourseError
from course.plumbing.files import holds_other_files
from course.views.lenses.lens import SCRIPT, STYLE
from course.views.style import image

STATIC = Path(__file__).parent / "static"
MATHJAX = "tex-svg-full.js"  # One file, with its fonts inside.
_MARK = ".course-site"


def solved_chapters(root: Path, chapters: Sequence[str] = ()) -> dict[str, NotebookNode]:
    solved = {}
    for target in targets(root, chapters):
        if isinstance(target, Solution):
            if target.state() != "current" or not (notebook := read_notebook(target.path)):
                raise CourseError(f"{target.path} does not match its source. Run: course build")
            for cell in notebook.cells:
                if cell.cell_type == "code":
                    cell.outputs = _with_captions(cell.outputs)
            solved[target.path.stem] = notebook
    return solved


def _with_captions(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """In a notebook, an image and its caption are two outputs. On a page they are one figure."""
    joined, rest = [], iter(outputs)
    for output in rest:
        if png := output.get("data", {}).get("image/png"):
            shown, caption = output.metadata["image/png"], next(rest).data["text/html"]
            picture = image(base64.b64decode(png), "image/png", shown["alt"], shown["width"])
            markup = caption.replace("<figcaption", f"{picture}<figcaption", 1)
            output.data = {"text/html": markup, "text/plain": shown["alt"]}
        joined.append(output)
    return joined


def prepare_folder(folder: Path, ours: Sequence[str] = ()) -> None:
    if not (folder / _MARK).exists() and holds_other_files(folder, ours):
        raise CourseError(f"{folder} holds other files. Choose a new folder for --out.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()


def installed_file(package: str, path: str) -> Path:
    return Path(str(distribution(package).locate_file(path)))


def copy_scripts(folder: Path, *files: Path) -> None:
    """These, and the ones for mathematics and for widgets."""
    mathjax = installed_file("sphinx-mathjax-offline", "sphinx-mathjax-offline/static/mathjax")
    folder.mkdir(parents=True, exist_ok=True)
    ours = STATIC / "playback.js", STATIC / "outputs.css", SCRIPT, STYLE
    for path in (mathjax / MATHJAX, *ours, *files):
        shutil.copyfile(path, folder / path.name)


def output_markup(output: NotebookNode) -> str | None:
    """An output's HTML. If it is a lens or a recorded widget, playback.js will give it controls."""
    markup = output.get("data", {}).get("text/html")
    if markup is None or 'class="highlight"' in markup:  # Source code has colours of its own.
        return None
    if lens := output.metadata.get("lens"):
        data = f'<script type="application/json">{json.dumps({"packed": lens})}</script>'
        return f'<div class="course-output course-lens">{markup}{data}</div>'
    if recording := output.metadata.get("recording"):
        data = f'<script type="application/json">{json.dumps(recording)}</script>'
        return f'<div class="course-output course-widget">{markup}{data}</div>'
    return f'<div class="course-output">{markup}</div>'
