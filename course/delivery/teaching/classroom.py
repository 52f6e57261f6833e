"""A class's folder. It is laid out as nbgrader's own tools expect, so Formgrader works in it."""

import os
import sqlite3
import sysconfig
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbgrader.api import Gradebook

from course.delivery.authoring.notebooks import fingerprint
from course.delivery.teaching.roster import Student
from course.errors import CourseError
from course.plumbing.files import keep_a_copy, read_versioned_json, write_json

CLASS_FORMAT = 2


@dataclass(frozen=True)
class Classroom:
    folder: Path

    @property
    def record(self) -> Path:
        return self.folder / "class.json"

    @property
    def db_url(self) -> str:
        return _url_of(self.folder / "gradebook.db")

    def gradebook(self, create: bool = False) -> Gradebook:
        # nbgrader runs `alembic` by name, and run.py does not put the environment on the path.
        scripts, path = sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)
        if scripts not in path.split(os.pathsep):
            os.environ["PATH"] = os.pathsep.join([scripts, path])
        database = self.folder / "gradebook.db"
        if create and not database.exists():
            for sheet in self.folder.glob("gradebooks/*.csv"):  # The last record of lost marks.
                keep_a_copy(sheet)
            # Making its tables takes many steps, and a kill must not leave half of them.
            (partial := database.with_suffix(".partial")).unlink(missing_ok=True)
            Gradebook(_url_of(partial)).close()
            partial.replace(database)
        if not _is_whole(database):
            raise CourseError(
                f"{database} is {'damaged' if database.exists() else 'missing'}. It holds the "
                "marks given by hand, so restore it from a copy if you can. Otherwise move it "
                "away, and run `course release` again. Every submission is kept."
            )
        return Gradebook(self.db_url)

    def students(self) -> list[Student]:
        """Those who have left included."""
        if not self.record.exists():
            raise CourseError(
                f"{self.folder} holds no class. Give the --out that you gave `course release`."
            )
        rows = read_versioned_json(self.record, CLASS_FORMAT)["students"]
        return [
            Student(**row | {key: tuple(row.get(key, ())) for key in ("aliases", "former_ids")})
            for row in rows
        ]

    def save_students(self, students: list[Student]) -> None:
        rows = [asdict(student) for student in students]
        write_json(self.record, {"format_version": CLASS_FORMAT, "students": rows})

    def assignments(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("source/*/*.ipynb"))

    def master_path(self, assignment: str) -> Path:
        return self.folder / "source" / assignment / f"{assignment}.ipynb"

    def master(self, assignment: str) -> NotebookNode:
        return nbformat.read(self.master_path(assignment), as_version=4)

    def keep_master(self, assignment: str) -> None:
        """Before it is replaced. Students may still hand in copies with its wording."""
        master = self.master(assignment)
        kept = (
            self.master_path(assignment).with_name("earlier") / f"{fingerprint(master)[:12]}.json"
        )
        write_json(kept, master)

    def masters(self, assignment: str) -> list[NotebookNode]:
        """The present one, and then every earlier one."""
        earlier = sorted(self.master_path(assignment).parent.glob("earlier/*.json"))
        return [self.master(assignment), *(nbformat.read(path, as_version=4) for path in earlier)]

    def notebook_path(self, stage: str, student: str, assignment: str) -> Path:
        """`stage` is "submitted" or "autograded"."""
        return self.folder / stage / student / assignment / f"{assignment}.ipynb"

    def result_path(self, student: str, assignment: str) -> Path:
        return self.notebook_path("autograded", student, assignment).with_name("result.json")

    def feedback_path(self, student: str, assignment: str) -> Path:
        return self.folder / "feedback" / assignment / f"{student}.html"


def _is_whole(database: Path) -> bool:
    """SQLite would take a missing or an empty file for a new database."""
    if not database.exists():
        return False
    try:
        with closing(sqlite3.connect(database)) as connection:
            connection.execute("SELECT 1 FROM assignment")
            return connection.execute("PRAGMA quick_check").fetchone() == ("ok",)
    except sqlite3.DatabaseError:
        return False


def _url_of(database: Path) -> str:
    # SQLAlchemy reads these two as it would in a web address.
    return f"sqlite:///{str(database.resolve()).replace('%', '%25').replace('?', '%3F')}"
