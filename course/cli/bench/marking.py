"""The time to mark a class of thirty, and to release to and match the files of two thousand."""

import json
import tempfile
import zipfile
from pathlib import Path

import nbformat

from course.cli.bench.timing import Row, row, seconds_of
from course.errors import CourseError, require_teach_extra

STUDENTS, LIMIT = 30, 600.0
LARGE_CLASS, LARGE_LIMIT = 2000, 20.0
ACCIDENTS = [*["while True: pass"] * 3, "held = []\nwhile True: held.append(b'x' * 10**8)"]


def bench_marking(root: Path) -> list[Row]:
    require_teach_extra("nbgrader")
    sources = root / "teaching" / "assignments"
    small, large = (_release_and_match(sources, n) for n in (LARGE_CLASS // 4, LARGE_CLASS))
    rows = []
    for name, few, many in zip(
        ("releasing to", "matching the files of"), small, large, strict=True
    ):
        rows.append(row(f"{name} 2,000, against its limit", LARGE_LIMIT, many, 1.0, "s"))
        rows.append(row("  its growth from 500, against linear", 4.0, many / few, 0.8, "times"))
    return [*rows, _mark_thirty(sources)]


def _release_and_match(sources: Path, size: int) -> tuple[float, float]:
    """Every assignment is released. Matching stores each file, reads it and finds its owner."""
    from course.delivery.teaching.assignments import blank_copy, handout
    from course.delivery.teaching.attempts import Attempts
    from course.delivery.teaching.classroom import Classroom
    from course.delivery.teaching.counting import matched
    from course.delivery.teaching.downloads import uploads_in
    from course.delivery.teaching.release import release
    from course.delivery.teaching.roster import Student

    names = ["".join(chr(97 + int(digit)) for digit in f"{n:04}") for n in range(size)]
    students = [
        Student(f"2026{n:04}", f"Sam {name}", (f"5{n:04}",)) for n, name in enumerate(names)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        room, download = Classroom(Path(scratch, "class")), Path(scratch, "submissions.zip")
        releasing = seconds_of(lambda: list(release(students, sources, room.folder)))
        master = room.master(first := room.assignments()[0])
        with zipfile.ZipFile(download, "w", zipfile.ZIP_DEFLATED) as archive:
            for student, name in zip(students, names, strict=True):
                file = f"{name}sam_{student.aliases[0]}_9{student.id}_{first}.ipynb"
                archive.writestr(file, json.dumps(handout(master, student.id)))

        def match() -> None:
            attempts = Attempts(room, first)
            for upload in uploads_in(download):
                attempts.add(upload)
            attempts.save()
            if set(matched(attempts, students, [blank_copy(master)])) != {s.id for s in students}:
                raise CourseError("Some files were not matched, so the time means nothing.")

        return releasing, seconds_of(match)


def _mark_thirty(sources: Path) -> Row:
    """Three loop for ever, and one eats memory."""
    from course.delivery.teaching.assignments import handout
    from course.delivery.teaching.classroom import Classroom
    from course.delivery.teaching.marking import mark
    from course.delivery.teaching.release import release
    from course.delivery.teaching.roster import Student

    students = [Student(f"s{number:02}") for number in range(STUDENTS)]
    with tempfile.TemporaryDirectory() as scratch:
        room, handed_in, marks = Classroom(Path(scratch, "class")), Path(scratch, "in"), []
        list(release(students, sources, room.folder, ["1"]))
        [name] = room.assignments()
        handed_in.mkdir()
        for number, student in enumerate(students):
            notebook = handout(room.master(name), student.id)
            if number < len(ACCIDENTS):
                # Inside a function that other cells call, so that it strikes more than once.
                answer = next(cell for cell in notebook.cells if cell.id == "best_baseline")
                answer.source = f"def best_baseline(*_): exec({ACCIDENTS[number]!r})"
            nbformat.write(notebook, handed_in / f"{student.id}.ipynb")
        seconds = seconds_of(
            lambda: marks.extend(mark(name, handed_in, room.folder, workers=2).rows)
        )
    totals = [found["points so far"] for found in marks]
    if len(set(totals[len(ACCIDENTS) :])) > 1 or not 0 < totals[0] < totals[-1]:
        raise CourseError(f"The marks are wrong, so their time means nothing: {totals}")
    return row("marking thirty with two workers, against its limit", LIMIT, seconds, 1.0, "s")
