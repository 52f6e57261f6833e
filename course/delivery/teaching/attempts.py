"""Every file that was ever handed in for an assignment, and the lecturer's decisions about them.

Files are only ever added. Whose they are, and which counts, is worked out afresh from all of them,
so the order in which they arrive does not matter.
"""

import hashlib
import site
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from course.delivery.cells.runner import Limits
from course.delivery.teaching.autograde import Graded
from course.delivery.teaching.classroom import CLASS_FORMAT, Classroom
from course.delivery.teaching.downloads import Upload
from course.errors import CourseError
from course.plumbing.files import read_versioned_json, write_atomically, write_json


@dataclass
class Attempt:
    key: str  # A short digest of its name and content.
    file: str
    modified: float  # The earliest time that it has had, or 0 if that is not known.
    content: str  # A digest, which names the stored file.
    problem: str = ""
    sender: str = ""
    marked_for: str = ""  # The student that a class of format 1 had given it to.
    last_seen: float = 0  # The latest.


@dataclass
class Decisions:
    owners: dict[str, str] = field(default_factory=dict)  # By key. "" sets a file aside.
    chosen: dict[str, str] = field(default_factory=dict)  # The key that counts, by student.


@dataclass(frozen=True)
class Verdicts:
    """The tests' verdicts on one file, with one student's numbers."""

    failures: dict[str, str]
    notes: list[str]
    stopped_at: list[float] | None  # The seconds and gigabytes, if a cell met either limit.
    packages: str | None = None  # A digest of those installed, if an import failed.

    def holds_under(self, limits: Limits) -> bool:
        """Only more generous limits or a new package could change it, if it lacked those."""
        if self.packages and self.packages != installed_packages():
            return False
        seconds, gigabytes = self.stopped_at or (limits.seconds, limits.gigabytes)
        return limits.seconds <= seconds and limits.gigabytes <= gigabytes


def digest(*parts: bytes | str) -> str:
    encoded = (part if isinstance(part, bytes) else part.encode() for part in parts)
    return hashlib.sha256(b"\0".join(encoded)).hexdigest()


def installed_packages() -> str:
    """Of the names in the environment's folders of packages, which hold their versions too."""
    folders = map(Path, [*site.getsitepackages(), site.getusersitepackages()])
    return digest(*sorted(path.name for folder in folders for path in folder.glob("*")))[:16]


class Attempts:
    def __init__(self, room: Classroom, assignment: str) -> None:
        self.folder = room.folder / "attempts" / assignment
        self.index = self.folder / "attempts.json"
        saved = read_versioned_json(self.index, CLASS_FORMAT) if self.index.exists() else {}
        self.by_key = {row["key"]: Attempt(**row) for row in saved.get("attempts", [])}
        self.decisions = Decisions(**saved.get("decisions", {}))
        if not saved:
            self._adopt_format_1(room, assignment)

    def _adopt_format_1(self, room: Classroom, assignment: str) -> None:
        """It kept one file for each student."""
        for student in room.students():
            if (result := room.result_path(student.id, assignment)).exists():
                path = room.notebook_path("submitted", student.id, assignment)
                file = read_versioned_json(result, CLASS_FORMAT)["file"]
                self.add(Upload(file, 0, path.read_bytes()), student.id)

    def add(self, upload: Upload, marked_for: str = "") -> None:
        content = digest(upload.content)[:24]
        if not (stored := self.folder / "files" / content).exists():
            write_atomically(stored, upload.content)
        # With a letter first, or a spreadsheet would take 12e45 for a number.
        key = "k" + digest(upload.file, content)[:10]
        new = Attempt(key, upload.file, upload.modified, content, upload.problem, "", marked_for)
        attempt = self.by_key.setdefault(key, new)
        # Unzipping an old download again must not make its files the latest.
        attempt.modified = min(attempt.modified or upload.modified, upload.modified)
        attempt.last_seen = max(attempt.last_seen, upload.modified)
        attempt.sender = attempt.sender or upload.sender

    def decided_owners(self) -> dict[str, str]:
        """By key. A decision also covers the same file in another folder."""

        def sameness(attempt: Attempt) -> tuple[str, str]:
            return attempt.file.rpartition("/")[2], attempt.content

        owners = self.decisions.owners
        decided = {sameness(self.by_key[key]): student for key, student in owners.items()}
        alike = {k: decided[sameness(a)] for k, a in self.by_key.items() if sameness(a) in decided}
        return alike | owners

    def find(self, wanted: str) -> Attempt:
        """By its key or its path."""
        found = [a for a in self.by_key.values() if wanted.strip() in (a.key, a.file)]
        if len(found) != 1:
            raise CourseError(
                f"{len(found) or 'No'} attempts are called '{wanted}'. Give the key in the "
                "gradebook's column 'attempt key'."
            )
        return found[0]

    def save(self) -> None:
        rows = [asdict(self.by_key[key]) for key in sorted(self.by_key)]
        content = {"decisions": asdict(self.decisions), "attempts": rows}
        write_json(self.index, {"format_version": CLASS_FORMAT, **content})

    def content_of(self, attempt: Attempt) -> bytes:
        return (self.folder / "files" / attempt.content).read_bytes()

    def _result(self, run: str) -> Path:
        return self.folder / "results" / f"{run}.json"

    def verdicts(self, run: str) -> Verdicts | None:
        if not self._result(run).exists():
            return None
        return Verdicts(**read_versioned_json(self._result(run), CLASS_FORMAT)["verdicts"])

    def marked_notebook(self, run: str) -> NotebookNode:
        return nbformat.from_dict(read_versioned_json(self._result(run), CLASS_FORMAT)["notebook"])

    def save_result(self, run: str, graded: Graded, limits: Limits) -> Verdicts:
        stopped_at = [limits.seconds, limits.gigabytes] if graded.met_a_limit else None
        packages = installed_packages() if graded.lacked_a_package else None
        verdicts = Verdicts(graded.failures, graded.notes, stopped_at, packages)
        content: dict[str, Any] = {"verdicts": asdict(verdicts), "notebook": graded.notebook}
        write_json(self._result(run), {"format_version": CLASS_FORMAT, **content})
        return verdicts
