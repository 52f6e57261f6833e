"""`course build`: bring what is generated up to date without losing anyone's edits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from course.chapters.contents import number_of, read_contents
from course.chapters.frame import course_map
from course.delivery.authoring.links import linked_source
from course.delivery.authoring.notebooks import rehearsal, solution_copy, student_copy
from course.delivery.authoring.pages import pages
from course.delivery.authoring.solutions import Solution
from course.delivery.authoring.targets import Target, chapter_sources
from course.errors import CourseError
from course.plumbing.files import write_atomically

LARGEST_NOTEBOOK_BYTES = 1_000_000


def targets(root: Path, chapters: Sequence[str] = ()) -> Iterator[Target]:
    contents = read_contents(root)
    for path in chapter_sources(root, chapters):
        source, name = linked_source(path, contents, for_students=False), f"{path.stem}.ipynb"
        yield Target(root / "notebooks" / name, student_copy(linked_source(path, contents, True)))
        place = course_map(contents, number_of(name))
        yield Solution(root / "solutions" / name, solution_copy(source), place, rehearsal(source))


def check(root: Path, chapters: Sequence[str] = ()) -> None:
    states = {page.path: page.state() for page in pages(root)}
    states |= {target.path: target.state() for target in targets(root, chapters)}
    if wrong := [f"{p.relative_to(root)} is {s}" for p, s in states.items() if s != "current"]:
        raise CourseError(f"{'; '.join(wrong)}. Change only the sources, then run: course build")


def build(root: Path, chapters: Sequence[str] = (), *, rerun: bool = False) -> Iterator[Path]:
    """Yield each file as it is written. `rerun` executes up-to-date solutions too."""
    notebooks, manual = list(targets(root, chapters)), list(pages(root))
    for page in manual:
        if page.state() == "stale":
            page.write()
            yield page.path
    for target in notebooks:
        if _build_notebook(target, rerun):
            yield target.path
    edited = [page.path for page in manual if page.state() == "edited"]
    edited += [target.path for target in notebooks if target.state() == "edited"]
    if edited:
        names = ", ".join(str(path.relative_to(root)) for path in edited)
        raise CourseError(
            f"Not overwritten, because of edits: {names}. To get a fresh notebook, rename the "
            "edited one and build again. In a page, move the edit to its source and undo it."
        )


def _build_notebook(target: Target, rerun: bool) -> bool:
    state, notebook = target.state(), target.wanted
    if state == "edited" or (state == "current" and not (rerun and isinstance(target, Solution))):
        return False
    if isinstance(target, Solution):
        notebook = target.with_outputs(rerun)
    content = replace(target, wanted=notebook).content()
    if len(content) > LARGEST_NOTEBOOK_BYTES:
        raise CourseError(f"{target.path.name} would exceed 1 MB. Trim its outputs.")
    unchanged = target.path.exists() and target.path.read_bytes() == content
    # Look again: someone may have saved an edit while the notebook ran.
    if unchanged or target.state() == "edited":
        return False
    write_atomically(target.path, content)
    return True
