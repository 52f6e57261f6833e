"""`course mark`: add a download to the attempts, run what is new, and update the marks."""

import json
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbgrader.api import Gradebook
from tqdm import tqdm

from course.delivery.cells.runner import Limits
from course.delivery.cells.sandbox import why_no_sandbox
from course.delivery.teaching.assignments import blank_copy, find_assignment
from course.delivery.teaching.attempts import Attempts, digest
from course.delivery.teaching.autograde import autograde
from course.delivery.teaching.classroom import CLASS_FORMAT, Classroom
from course.delivery.teaching.counting import Entry, contenders, counted, matched
from course.delivery.teaching.downloads import uploads_in
from course.delivery.teaching.hand_marks import HandMarks
from course.delivery.teaching.reports import Report, Standing, write_reports
from course.delivery.teaching.roster import Student
from course.delivery.teaching.submissions import read_submission
from course.delivery.teaching.work import work_in
from course.errors import CourseError, require_whole
from course.homework import same_id
from course.plumbing.files import claim, read_versioned_json, write_atomically, write_json
from course.plumbing.limits import MAX_WORKERS
from course.plumbing.processes import usable_cores

NOBODY = "nobody"
OWN_FOLDERS = ("source", "release", "handouts", "attempts", "autograded", "feedback")


def mark(
    assignment: str,
    submissions: Path | None,
    folder: Path,
    limits: Limits | None = None,
    workers: int | None = None,
    *,
    assign: Mapping[str, str] | None = None,
    choose: Sequence[str] = (),
) -> Report:
    """`assign` gives attempts to students or to "nobody", and `choose` makes attempts count."""
    room, limits = Classroom(folder), limits or Limits()
    students = room.students()
    workers = usable_cores(limits.gigabytes) if workers is None else workers
    require_whole("workers", workers, 1, MAX_WORKERS)
    assignment = find_assignment(assignment, room.assignments())
    with claim(folder, "working"), room.gradebook() as book:
        masters, attempts = room.masters(assignment), Attempts(room, assignment)
        marker = _Marker(room, attempts, masters[0], list(map(blank_copy, masters)))
        if submissions:
            _add_download(submissions, room, attempts, assignment)
        ids = {NOBODY: ""} | {same_id(student.id): student.id for student in students}
        for wanted, student in (assign or {}).items():
            if same_id(student) not in ids:
                raise CourseError(f"'{student}' is not on the class list. Give an id, or {NOBODY}.")
            attempts.decisions.owners[attempts.find(wanted).key] = ids[same_id(student)]
        entries = matched(attempts, students, marker.releases)
        owners = {e.attempt.key: student for student, own in entries.items() for e in own}
        for key in (attempts.find(wanted).key for wanted in choose):
            if not owners[key]:
                raise CourseError(f"{key} is nobody's yet. Add --assign {key}=ID.")
            attempts.decisions.chosen[owners[key]] = key
        attempts.save()

        unowned = entries.pop("", [])
        marker.run_tests(entries, limits, workers)
        standings = {s.id: marker.settle(book, s, entries.get(s.id, [])) for s in students}
        return write_reports(room, marker.blank, standings, unowned)


def _add_download(download: Path, room: Classroom, attempts: Attempts, assignment: str) -> None:
    ours = [room.folder.resolve() / name for name in OWN_FOLDERS]
    if download.is_dir() and any(map(download.resolve().is_relative_to, ours)):
        raise CourseError(f"{download} is part of the class's folder. Give the submissions.")
    of_others, fitting = Counter[str](), 0
    for upload in uploads_in(download):
        attempts.add(upload)
        if not fitting:
            submission = read_submission(upload.content, assignment)
            of_others.update(submission.notes if submission.is_misplaced else ())
            fitting += bool(submission.cells)
    if of_others and not fitting:  # Nothing counts until `attempts.save`.
        [(reason, _)] = of_others.most_common(1)
        raise CourseError(f"{download} has no notebook of {assignment}. {reason}")


@dataclass
class _Marker:
    room: Classroom
    attempts: Attempts
    master: NotebookNode
    releases: list[NotebookNode]  # The blank copies, with the latest first.

    def __post_init__(self) -> None:
        self.blank = self.releases[0]
        self.name = self.master.metadata.assignment
        self.tests_digest = digest(json.dumps(self.master.cells, sort_keys=True))  # Points and all.

    def run_of(self, entry: Entry) -> str:
        """All that the tests' verdicts depend on, but for the limits."""
        return digest(self.tests_digest, _numbers_of(entry), entry.attempt.content)[:24]

    def run_tests(self, entries: dict[str, list[Entry]], limits: Limits, workers: int) -> None:
        """Each result is saved as soon as it is known, and is never worked out twice."""
        chosen = self.attempts.decisions.chosen.values()
        wanted = [entry for own in entries.values() for entry in contenders(own)]
        wanted += [e for own in entries.values() for e in own if e.attempt.key in chosen]
        by_run = {self.run_of(entry): entry for entry in wanted}
        known = {run: self.attempts.verdicts(run) for run in by_run}
        waiting = {
            run: by_run[run]
            for run, found in known.items()
            if not (found and found.holds_under(limits))
        }
        if waiting and limits.sandbox and (reason := why_no_sandbox()):
            raise CourseError(
                f"Students' code runs in a sandbox, and there is none, so nothing was run. "
                f"{reason} To run it with your own permissions, add --no-sandbox."
            )
        stop = threading.Event()
        with ThreadPoolExecutor(workers) as pool:
            jobs = {
                pool.submit(
                    autograde, self.master, self.blank, e.work, _numbers_of(e), limits, stop
                ): run
                for run, e in waiting.items()
            }
            try:
                for job in tqdm(as_completed(jobs), "Marking", len(jobs), disable=None):
                    known[jobs[job]] = self.attempts.save_result(jobs[job], job.result(), limits)
            finally:
                stop.set()
                pool.shutdown(cancel_futures=True)
        for entry in wanted:
            entry.verdicts = known[self.run_of(entry)]

    def _hand_marks(self, book: Gradebook, student: str) -> HandMarks:
        by_hand = HandMarks(book, self.blank, student)
        if not by_hand.has_record and self.room.result_path(student, self.name).exists():
            # It was marked in format 1.
            content = self.room.notebook_path("submitted", student, self.name).read_bytes()
            by_hand.showing = by_hand.digests(
                work_in(read_submission(content, self.name), self.releases)
            )
        by_hand.collect()
        return by_hand

    def settle(self, book: Gradebook, who: Student, entries: list[Entry]) -> Standing:
        """Make the attempt that counts the one that Formgrader shows."""
        student = who.id
        by_hand = self._hand_marks(book, student)
        for former_id in who.former_ids:
            by_hand.inherit(former := self._hand_marks(book, former_id))
            self._withdraw(former)
        if not entries:
            self._withdraw(by_hand)
            return Standing()
        for entry in entries:
            entry.marks = (
                by_hand.marks(entry.work, entry.verdicts.failures) if entry.verdicts else {}
            )
        choices = map(self.attempts.decisions.chosen.get, [student, *who.former_ids])
        winner = counted(entries, next(filter(None, choices), ""))
        assert winner.verdicts
        by_hand.show(winner.work, winner.verdicts.failures)
        book.db.commit()

        summary = {"format_version": CLASS_FORMAT, "digest": self.run_of(winner)}
        summary |= {"file": winner.attempt.file, "notes": winner.notes}
        summary |= {"failures": winner.verdicts.failures}
        result = self.room.result_path(student, self.name)
        submitted = self.room.notebook_path("submitted", student, self.name)
        if not result.exists() or read_versioned_json(result, CLASS_FORMAT) != summary:
            write_atomically(submitted, self.attempts.content_of(winner.attempt))
            notebook = nbformat.writes(self.attempts.marked_notebook(self.run_of(winner)))
            write_atomically(self.room.notebook_path("autograded", student, self.name), notebook)
            write_json(result, summary)
        return Standing(entries, winner)

    def _withdraw(self, by_hand: HandMarks) -> None:
        """These are copies, of a file that has been given to someone else."""
        student = by_hand.student
        if by_hand.showing:
            by_hand.show(None, {})
            by_hand.book.db.commit()
        for stage in ("submitted", "autograded"):
            self.room.notebook_path(stage, student, self.name).unlink(missing_ok=True)
        self.room.result_path(student, self.name).unlink(missing_ok=True)
        self.room.feedback_path(student, self.name).unlink(missing_ok=True)


def _numbers_of(entry: Entry) -> str:
    return entry.identity.numbers_of or entry.identity.student
