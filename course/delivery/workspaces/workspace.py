"""`course init`, `update` and `reset`. Whatever they replace is kept in a `saved` folder."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from course import __version__
from course.chapters.contents import read_contents
from course.delivery.authoring.links import linked_source
from course.delivery.authoring.notebooks import fingerprint, student_copy
from course.delivery.authoring.targets import Target, chapter_sources, read_notebook
from course.delivery.workspaces.merge import carry_over
from course.errors import CourseError
from course.plumbing.files import (
    MATERIAL,
    keep_a_copy,
    read_versioned_json,
    write_atomically,
    write_json,
)

WORKSPACE_FORMAT = 1
RECORD = ".course.json"  # The digest of each solution and manual page, as we wrote it.
READING = ("solutions/*.ipynb", "solutions/[a-z]*.py", "docs/*.md", "docs/*.png")


def chapters_in(folder: Path, chapters: Sequence[str], material: Path = MATERIAL) -> list[Target]:
    contents = read_contents(material)
    return [
        Target(
            folder / "notebooks" / f"{path.stem}.ipynb",
            student_copy(linked_source(path, contents, True)),
        )
        for path in chapter_sources(material, chapters)
    ]


def copy_course(folder: Path, material: Path = MATERIAL) -> Iterator[Path]:
    """Yield each file as it is written. One that is already there is left alone."""
    for target in chapters_in(folder, (), material):
        if not target.path.exists() and target.write():
            yield target.path
    yield from _copy_reading(folder, material, replace=False)


def update(folder: Path, chapters: Sequence[str] = (), material: Path = MATERIAL) -> Iterator[str]:
    """Bring the chapters up to the installed version, and yield a line for each change."""
    for target in chapters_in(folder, chapters, material):
        name = target.path.name
        if target.state() != "edited":
            was_run = target.state() == "stale" and _has_outputs(target.path)
            note = f" The copy that you ran is {keep_a_copy(target.path)}." if was_run else ""
            if target.write():
                yield f"{name}: updated.{note}"
        elif (old := read_notebook(target.path)) is None:
            yield f"{name} cannot be read, so it was left alone. `course reset` replaces it."
        elif old.metadata.get("course", {}).get("fingerprint") != fingerprint(target.wanted):
            kept = keep_a_copy(target.path)
            write_atomically(
                target.path, Target(target.path, carry_over(old, target.wanted)).content()
            )
            yield f"{name}: updated, with your work in it. The old copy is {kept}."
    if not chapters and (changed := list(_copy_reading(folder, material, replace=True))):
        yield f"{len(changed)} solutions and pages of the manual were updated."


def reset(folder: Path, chapters: Sequence[str], material: Path = MATERIAL) -> Iterator[str]:
    for target in chapters_in(folder, chapters, material):
        is_used = target.state() == "edited" or _has_outputs(target.path)
        kept = keep_a_copy(target.path) if is_used else None
        write_atomically(target.path, target.content())
        yield f"{target.path.name} is blank again." + (f" Your work is in {kept}." if kept else "")


def _has_outputs(path: Path) -> bool:
    notebook = read_notebook(path)
    return notebook is not None and any(cell.get("outputs") for cell in notebook.cells)


def _copy_reading(folder: Path, material: Path, replace: bool) -> Iterator[Path]:
    if replace and (folder / "run.py").exists():
        return  # In a clone these files are git's.
    record = folder / RECORD
    written = read_versioned_json(record, WORKSPACE_FORMAT)["files"] if record.exists() else {}
    paths = sorted(path for pattern in READING for path in material.glob(pattern))
    if not paths:
        raise CourseError(f"The chapters are missing from {material}. Install the course again.")
    for path in paths:
        name, content = path.relative_to(material).as_posix(), path.read_bytes()
        copy, digest = folder / name, hashlib.sha256(content).hexdigest()
        if copy.exists():
            if not replace or written.get(name) == digest:
                continue
            if hashlib.sha256(copy.read_bytes()).hexdigest() not in (written.get(name), digest):
                keep_a_copy(copy)
        write_atomically(copy, content)
        written[name] = digest
        write_json(
            record, {"format_version": WORKSPACE_FORMAT, "course": __version__, "files": written}
        )
        yield copy
