"""A class of three with an assignment of six points, whose cells run in this process for speed."""

import csv
import io
import os
import zipfile
from pathlib import Path

import nbformat

from course.delivery.cells.runner import Result
from course.delivery.teaching.classroom import Classroom
from course.delivery.teaching.marking import mark
from course.delivery.teaching.release import release
from course.delivery.teaching.roster import Student

SOURCES, NAME = Path(__file__).parent / "sources", "9_sums"
ADA, BRAM, CLEO = "101", "102", "103"
STUDENTS = [
    Student(ADA, "Ada Quill", ("5101", "aquill")),
    Student(BRAM, "Bram Oakes", ("5102", "boakes")),
    Student(CLEO, "Cléo Marsh", ("5103", "cmarsh")),
]
RIGHT, WRONG = "def double(x):\n    return 2 * x", "def double(x):\n    return 0"


def run_here(cells, *_):
    names, results = {}, []
    for cell in cells:
        try:
            exec(cell.source, names)
            results.append(Result())
        except Exception as error:
            results.append(Result(f"{type(error).__name__}: {error}"))
    return results


class SmallClass(Classroom):
    def released(self):
        list(release(STUDENTS, SOURCES, self.folder))
        return self

    def notebook(self, typed, double=RIGHT, **answers):
        notebook = nbformat.read(self.folder / f"release/{NAME}/{NAME}.ipynb", 4)
        answers = {"student": f'STUDENT = "{typed}"', "double": double, **answers}
        for cell in notebook.cells:
            cell.source = answers.get(cell.id) or cell.source
        return notebook

    def drop(self, files, at=1e9, zipped=False, **options):
        """Mark a new download. `files` gives each path's notebook or bytes."""
        download = self.folder.parent / f"download-{len(list(self.folder.parent.iterdir()))}"
        contents = {name: as_bytes(content) for name, content in files.items()}
        if zipped:
            download.write_bytes(as_zip(contents))
            return self.mark(download.rename(download.with_suffix(".zip")), **options)
        for name, content in contents.items():
            (download / name).parent.mkdir(parents=True, exist_ok=True)
            (download / name).write_bytes(content)
            os.utime(download / name, (at, at))
        return self.mark(download, **options)

    def mark(self, download=None, **options):
        return mark(NAME, download, self.folder, **options).rows

    def by_hand(self, student, part, score=None, comment=None):
        """As Formgrader does."""
        with self.gradebook() as book:
            if comment:
                book.find_comment(part, NAME, NAME, student).manual_comment = comment
            else:
                grade = book.find_grade(part, NAME, NAME, student)
                grade.manual_score, grade.needs_manual_grade = score, False
            book.db.commit()

    def attempts(self):
        with (self.folder / f"gradebooks/{NAME}_attempts.csv").open(encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    def shown(self, student):
        notebook = nbformat.read(self.notebook_path("autograded", student, NAME), 4)
        return {cell.id: cell.source for cell in notebook.cells}


def as_bytes(content):
    return content if isinstance(content, bytes) else nbformat.v4.writes(content).encode()


def as_zip(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, as_bytes(content))
    return packed.getvalue()


def totals(rows):
    return {row["id"]: row["points so far"] for row in rows if "points so far" in row}


def row_of(rows, student):
    return next(row for row in rows if row.get("id") == student)
