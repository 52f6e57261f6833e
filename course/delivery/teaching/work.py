"""Tell a student's own work from the handout, wherever in the notebook they put it."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from nbformat import NotebookNode

from course.delivery.teaching.edited_code import added_statements, prose_in
from course.delivery.teaching.submissions import ID_LINE, Submission

ID_CELL = "student"
MOVED = "Text from other cells is shown with"
MIN_WORDS = 5  # For text alone to make a copy an answered one.


def id_line(student: str) -> str:
    return f"STUDENT = {json.dumps(student, ensure_ascii=False)}"


def is_answer(cell: NotebookNode) -> bool:
    return cell.metadata.get("nbgrader", {}).get("solution", False)


def points_of(cell: NotebookNode) -> float | None:
    """None unless the cell is marked, as tests and written answers are."""
    return cell.metadata.get("nbgrader", {}).get("points")


def is_test(cell: NotebookNode) -> bool:
    return points_of(cell) is not None and not is_answer(cell)


def is_written(cell: NotebookNode) -> bool:
    return is_answer(cell) and cell.cell_type == "markdown"


@dataclass
class Work:
    code: list[tuple[str, str]] = field(default_factory=list)  # An answer's name or "", and source.
    written: dict[str, str] = field(default_factory=dict)  # By the question's name.
    moved: list[str] = field(default_factory=list)  # Questions that took text from other cells.
    pictures: dict[str, dict[str, str]] = field(default_factory=dict)  # Pasted into its text.
    notes: list[str] = field(default_factory=list)
    answered: int = 0  # Parts.
    is_handout: bool = False  # As opposed to a scratch notebook.
    was_read: bool = False

    def digest_of(self, cell: NotebookNode) -> str:
        """Of the work that a mark or a comment on this cell is about."""
        about: object = [source for _, source in self.code]
        if is_written(cell):  # A blank one may have been marked on the text of another.
            about = self.written.get(cell.id) or [self.written[name] for name in self.moved]
        return hashlib.sha256(json.dumps(about).encode()).hexdigest()[:16]


def work_in(submission: Submission, releases: Sequence[NotebookNode]) -> Work:
    """`releases` has every wording that was handed out, with the latest first."""
    texts = {cell.source.strip() for cell in submission.cells}
    blank = max(releases, key=lambda n: sum(2 * (c.source.strip() in texts) - 1 for c in n.cells))
    work, released = Work(was_read=bool(texts)), {cell.id: cell for cell in blank.cells}
    places = {cell.id: place for place, cell in enumerate(blank.cells)}
    unchanged = {cell.source.strip(): cell for cell in blank.cells}
    place, edited_tests, remarks_in_code = 0, [], []
    for cell in submission.cells:
        text = cell.source.strip()
        ours = released.get(cell.id) or _without_label(text, unchanged)
        place = places[ours.id] if ours else place
        work.is_handout |= bool(ours and (is_answer(ours) or is_test(ours)))
        if not text or text in unchanged:
            continue
        work.pictures |= cell.pictures
        question = _nearest_question(blank, place)
        if ours and is_written(ours):  # An answer keeps its type, even if a stray key changed it.
            _add_text(work, ours.id, text, is_moved=ours.id in work.written)
        elif ours and is_answer(ours):
            work.code.append((ours.id, ID_LINE.sub("", cell.source)))
        elif (ours or cell).cell_type != "code":
            _add_text(work, question, _added_text(text, ours.source) if ours else text, True)
        elif ours:
            edited_tests += [ours.id] * is_test(ours)
            work.code += [("", added) for added in added_statements(text, ours.source)]
            remarks_in_code.append(
                (question, prose_in(_added_text(ID_LINE.sub("", text), ours.source)))
            )
        elif code := ID_LINE.sub("", cell.source).strip():
            work.code.append(("", code))
            remarks_in_code.append((question, prose_in(code)))
    typed = set(work.written)
    for question, prose in remarks_in_code:
        _add_text(work, question, prose * (question not in typed), is_moved=True)
    # A question may have been renamed since this copy was handed out.
    for name in work.written.keys() - {cell.id for cell in releases[0].cells} - {""}:
        _add_text(work, _nearest_question(releases[0], places[name]), work.written.pop(name), True)

    work.answered = _parts_answered(work, blank)
    present = {cell.id for cell in submission.cells}
    lost = [c.id for c in blank.cells if c.id not in present and (is_answer(c) or is_test(c))]
    remarks = {
        "Cells were missing": lost if submission.cells else [],
        "Edits to these tests were ignored": edited_tests,
        MOVED: work.moved,
    }
    work.notes = submission.notes + [f"{k}: {', '.join(v)}." for k, v in remarks.items() if v]
    return work


def _without_label(text: str, unchanged: dict[str, NotebookNode]) -> NotebookNode | None:
    """Some editors drop the cells' names. Every blank written answer reads the same."""
    found = unchanged.get(text)
    return None if found is None or is_written(found) else found


def _add_text(work: Work, question: str, text: str, is_moved: bool) -> None:
    if text not in work.written.get(question, ""):
        work.written[question] = f"{work.written.get(question, '')}\n\n{text}".strip()
        if is_moved and question and question not in work.moved:
            work.moved.append(question)


def _nearest_question(blank: NotebookNode, place: int) -> str:
    """To a cell that follows the handout's cell at `place`."""
    distances = {c.id: abs(n - place - 0.4) for n, c in enumerate(blank.cells) if is_written(c)}
    return min(distances, key=distances.__getitem__, default="")


def _added_text(theirs: str, ours: str) -> str:
    if ours.strip() in theirs:
        return theirs.replace(ours.strip(), "").strip()
    given = set(ours.splitlines())
    return "\n".join(line for line in theirs.splitlines() if line not in given).strip()


def _parts_answered(work: Work, blank: NotebookNode) -> int:
    """Code counts if it is in an answer's cell, or defines what one is named after."""
    added, in_code = "\n".join(source for name, source in work.code if not name), 0
    for cell in filter(is_answer, blank.cells):
        own = "\n".join(source for name, source in work.code if name == cell.id)
        new_lines = {*map(str.strip, own.splitlines())} - {
            *map(str.strip, cell.source.splitlines())
        }
        # A comment or a stray key is no answer.
        is_filled = any(
            len(x) > 3 and not re.search("^#|NotImplementedError", x) for x in new_lines
        )
        names = "|".join([re.escape(cell.id), *re.findall(r"^def (\w+)", cell.source, re.M)])
        in_code += is_filled or bool(re.search(rf"^(?:def )?(?:{names}) ?[(=]", added, re.M))
    written = [text for text in work.written.values() if len(text.split()) >= MIN_WORDS]
    return in_code + len(written) * work.is_handout
