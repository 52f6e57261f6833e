"""Keep nbgrader's database on the attempt that counts, without losing a mark given by hand.

Such a mark belongs to the answer that it was given to. It returns whenever that answer counts, and
is asked for again when another does.
"""

import json
import warnings
from dataclasses import asdict, dataclass, replace

from nbformat import NotebookNode
from nbgrader.api import Gradebook, MissingEntry, SubmittedNotebook
from sqlalchemy import text

from course.delivery.teaching.autograde import NO_ANSWER, plainly
from course.delivery.teaching.work import Work, is_answer, is_test, points_of

# In nbgrader's own file, so that one transaction changes both it and the grades.
_TABLE = "CREATE TABLE IF NOT EXISTS hand_marks (submission TEXT PRIMARY KEY, record TEXT)"


@dataclass(frozen=True)
class ByHand:
    score: float | None = None
    extra: float | None = None
    comment: str | None = None
    is_settled: bool = False  # Nobody is waiting to look at it.
    # As they were when it was given, if that is known.
    out_of: float | None = None
    automatic: float | None = None

    def is_outdated(self, out_of: float, automatic: float | None) -> bool:
        """Whether the part has other points by now, or its test another verdict."""
        if self.score is None:
            return False
        if self.out_of is None and self.score > out_of:
            return True
        return self.out_of not in (None, out_of) or self.automatic not in (None, automatic)

    @property
    def says_anything(self) -> bool:
        return self.score is not None or bool(self.extra or self.comment)


@dataclass(frozen=True)
class Mark:
    points: float | None  # None until a person has marked it.
    out_of: float
    comment: str


class HandMarks:
    """One student's, for one assignment."""

    def __init__(self, book: Gradebook, blank: NotebookNode, student: str) -> None:
        self.book, self.student, self.name = book, student, blank.metadata.assignment
        self.cells = [c for c in blank.cells if is_answer(c) or is_test(c)]
        book.db.execute(text(_TABLE))
        query = text("SELECT record FROM hand_marks WHERE submission = :key")
        saved = json.loads(book.db.scalar(query, {"key": f"{self.name}/{student}"}) or "{}")
        self.has_record = bool(saved)
        self.showing: dict[str, str] = saved.get("showing", {})  # Each cell's digest of work.
        self.shown_out_of: dict[str, float] = saved.get("out_of", {})
        self.withheld: list[str] = saved.get("withheld", [])  # Outdated, and so not in Formgrader.
        self.given: dict[str, dict[str, ByHand]] = {
            cell.id: {k: ByHand(**v) for k, v in saved.get("given", {}).get(cell.id, {}).items()}
            for cell in self.cells
        }

    def digests(self, work: Work) -> dict[str, str]:
        return {cell.id: work.digest_of(cell) for cell in self.cells}

    def _submitted(self) -> SubmittedNotebook:
        try:
            return self.book.find_submission_notebook(self.name, self.name, self.student)
        except MissingEntry:
            with warnings.catch_warnings():
                # SQLAlchemy remarks on the order in which nbgrader builds it. It is saved whole.
                warnings.filterwarnings("ignore", "Object of type .* not in session")
                return self.book.add_submission(self.name, self.student).notebooks[0]

    def collect(self) -> None:
        """Note what has been entered in Formgrader about the work that it is showing."""
        if not self.showing:
            return
        notebook = self._submitted()
        grades = {grade.name: grade for grade in notebook.grades}
        comments = {comment.name: comment.manual_comment for comment in notebook.comments}
        for name, digest in self.showing.items():
            found = ByHand(comment=comments.get(name))
            if (grade := grades.get(name)) and not grade.needs_manual_grade:
                then = self.shown_out_of.get(name), grade.auto_score
                found = ByHand(grade.manual_score, grade.extra_credit, found.comment, True, *then)
            elif name in self.withheld:
                found = replace(self.given[name][digest], comment=found.comment)
            self.given[name][digest] = found

    def inherit(self, former: "HandMarks") -> None:
        """Take over the marks of the same student, under an id that was wrong."""
        for name, history in former.given.items():
            self.given[name] = history | self.given[name]

    def marks(self, work: Work, failures: dict[str, str]) -> dict[str, Mark]:
        """A comment on code goes with the test that follows it."""
        marks, on_code, was_remarked = {}, [], False
        for cell in self.cells:
            history = self.given[cell.id]
            own = history.get(work.digest_of(cell), ByHand())
            was_remarked |= any(earlier.says_anything for earlier in history.values())
            if (out_of := points_of(cell)) is None:
                on_code += [own.comment] if own.comment else []
                continue
            automatic = automatic_points(cell, work, failures)
            points = automatic if own.score is None else own.score
            is_asked_again = is_test(cell) and was_remarked and not own.is_settled
            is_asked_again |= own.is_outdated(out_of, automatic)
            total = None if points is None or is_asked_again else points + (own.extra or 0)
            comment = (
                own.comment or " ".join([*on_code, plainly(failures.get(cell.id, ""))]).strip()
            )
            is_blank = not is_test(cell) and automatic == 0
            marks[cell.id] = Mark(total, out_of, comment or NO_ANSWER * is_blank)
            on_code, was_remarked = [], False
        return marks

    def show(self, work: Work | None, failures: dict[str, str]) -> None:
        """Put this work's marks into Formgrader, or none. The caller commits."""
        self.showing = self.digests(work) if work else {}
        self.withheld = []
        notebook = self._submitted()
        if work is None:
            self.book.db.delete(notebook.assignment)
        else:
            marks, cells = self.marks(work, failures), {cell.id: cell for cell in self.cells}
            for grade in notebook.grades:
                own = self.given[grade.name].get(self.showing[grade.name], ByHand())
                grade.auto_score = automatic_points(cells[grade.name], work, failures)
                self.shown_out_of[grade.name] = marks[grade.name].out_of
                if own.is_outdated(marks[grade.name].out_of, grade.auto_score):
                    self.withheld.append(grade.name)
                    own = ByHand()
                grade.manual_score, grade.extra_credit = own.score, own.extra
                grade.needs_manual_grade = marks[grade.name].points is None
            for comment in notebook.comments:
                own = self.given[comment.name].get(self.showing[comment.name], ByHand())
                comment.manual_comment, comment.auto_comment = own.comment, None
        given = {k: {d: asdict(m) for d, m in v.items()} for k, v in self.given.items()}
        shown = {"showing": self.showing, "out_of": self.shown_out_of, "withheld": self.withheld}
        record = json.dumps(shown | {"given": given})
        row = {"key": f"{self.name}/{self.student}", "record": record}
        self.book.db.execute(text("REPLACE INTO hand_marks VALUES (:key, :record)"), row)


def automatic_points(cell: NotebookNode, work: Work, failures: dict[str, str]) -> float | None:
    """None for an answer that a person must read."""
    if is_test(cell):
        return 0 if cell.id in failures else points_of(cell)
    is_blank = cell.id not in {*work.written, *(name for name, _ in work.code)} and not work.moved
    return 0 if is_blank else None
