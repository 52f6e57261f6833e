"""Write the notebooks that the tests run."""

from pathlib import Path

from course.delivery.authoring.notebooks import BEGIN, read_source, rehearsal
from course.delivery.authoring.targets import Target, chapter_sources, read_notebook
from course.plumbing.files import write_atomically


def write_rehearsals(root: Path, folder: Path) -> None:
    """Into `solved` and `blank`. A solved exercise brings its stored verdict, for nbval."""
    for path in chapter_sources(root):
        source, shipped = read_source(path), read_notebook(path.with_suffix(".ipynb"))
        exercises = {c.id: c for c in shipped.cells if BEGIN in c.source} if shipped else {}
        solved = rehearsal(source)
        for cell in solved.cells:
            if stored := exercises.get(cell.id):
                cell.update(
                    {key: stored[key] for key in ("outputs", "metadata", "execution_count")}
                )
        for kind, notebook in (("solved", solved), ("blank", rehearsal(source, solved=False))):
            target = Target(folder / kind / f"{path.stem}.ipynb", notebook)
            write_atomically(target.path, target.content())
