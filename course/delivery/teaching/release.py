"""`course release`: a handout for every student, and the gradebook that will hold their marks."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from nbformat import NotebookNode
from nbgrader import api
from sqlalchemy import select

from course.delivery.authoring.targets import Target
from course.delivery.teaching.assignments import blank_copy, find_assignment, handout, master_copy
from course.delivery.teaching.classroom import Classroom
from course.delivery.teaching.enrolment import enrolled
from course.delivery.teaching.roster import Student
from course.errors import CourseError
from course.plumbing.files import claim, holds_other_files, write_atomically

NBGRADER_CONFIG = """c = get_config()
c.CourseDirectory.course_id = "default_course"
"""


def release(
    students: Sequence[Student], sources: Path, folder: Path, wanted: Sequence[str] = ()
) -> Iterator[str]:
    """Yield a line of news for each assignment. Repeating this keeps all marks."""
    paths = {path.stem: path for path in sorted(sources.glob("*.py"))}
    if not paths:
        raise CourseError(
            f"{sources} holds no assignments. They come with a clone of the course, not with the "
            "package or the students' export. Give their folder with --sources."
        )
    room = Classroom(folder)
    for spare in sorted(sources.glob("spare/*.py")):
        # A class that has one already keeps it, in place of the usual one of that number.
        if room.master_path(spare.stem).exists():
            number = spare.stem.partition("_")[0]
            paths = {name: p for name, p in paths.items() if name.partition("_")[0] != number}
            paths = dict(sorted((paths | {spare.stem: spare}).items()))
    names = [find_assignment(name, list(paths)) for name in wanted] or list(paths)
    masters = {name: master_copy(paths[name]) for name in names}
    if not room.record.exists() and holds_other_files(folder, ["class.json.partial"]):
        raise CourseError(f"{folder} holds other files. Choose a new folder for --out.")

    with claim(folder, "working"):
        earlier = room.students() if room.record.exists() else []
        everyone = enrolled(earlier, students)
        room.save_students(everyone)
        yield from _changes(earlier, everyone)
        if not (folder / "nbgrader_config.py").exists():
            write_atomically(folder / "nbgrader_config.py", NBGRADER_CONFIG)
        with room.gradebook(create=True) as gradebook:
            known = set(gradebook.db.scalars(select(api.Student.id)))
            gradebook.db.add_all(api.Student(id=s.id) for s in everyone if s.id not in known)
            gradebook.db.commit()
            for name in names:
                gradebook.update_or_create_assignment(name)

        present = [student for student in everyone if not student.has_left]
        for name, master in masters.items():
            kept_master = Target(room.master_path(name), master)
            if kept_master.state() == "edited":
                raise CourseError(
                    f"{kept_master.path} has been edited. Move your changes into {paths[name]}, "
                    "delete the edited copy, and release again."
                )
            try:
                blank = blank_copy(master, room.db_url)
            except RuntimeError as error:  # nbgrader's way to refuse.
                raise CourseError(
                    f"{paths[name]} cannot be released: {error}. Once marking has begun, you may "
                    "change what is in a cell, but not add or remove one."
                ) from error
            if kept_master.state() == "stale":
                room.keep_master(name)
            write_atomically(
                kept_master.path, kept_master.content()
            )  # Even if only points changed.
            for_all, own = folder / "release" / name / f"{name}.ipynb", folder / "handouts" / name
            copies = {for_all: ""} | {own / f"{name}_{s.id}.ipynb": s.id for s in present}
            for path in _write_handouts(blank, copies):
                yield f"Not overwritten, because of edits: {path}"
            yield f"{name}: {len(present)} handouts in {own}, or post {for_all} for everyone."


def _changes(earlier: Sequence[Student], everyone: Sequence[Student]) -> Iterator[str]:
    for old, new in zip(earlier, everyone, strict=False):
        if new.id != old.id:
            yield f"{old.id} is now {new.id}, and keeps their work and their marks."
        elif new.has_left and not old.has_left:
            yield f"{old.id} is not on this list, and leaves the gradebook. Their work is kept."


def _write_handouts(blank: NotebookNode, copies: dict[Path, str]) -> Iterator[Path]:
    """Yield those that someone has edited, which are left alone."""
    for path, student in copies.items():
        notebook = handout(blank, student)
        content = json.dumps(notebook).encode()  # nbformat would validate each afresh, and slowly.
        if path.exists() and path.read_bytes() == content:
            continue
        if Target(path, notebook).state() == "edited":
            yield path
        else:
            write_atomically(path, content)
