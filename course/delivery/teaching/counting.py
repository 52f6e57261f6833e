"""Give each attempt to its student, and decide which of a student's attempts counts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from nbformat import NotebookNode

from course.delivery.teaching.attempts import Attempt, Attempts, Verdicts
from course.delivery.teaching.hand_marks import Mark
from course.delivery.teaching.identity import Directory, Evidence, Identity
from course.delivery.teaching.platforms import stamp_of
from course.delivery.teaching.roster import Student
from course.delivery.teaching.submissions import Submission, read_submission
from course.delivery.teaching.work import MOVED, Work, work_in

ONLY_ATTEMPT = "It is the only attempt."


@dataclass(eq=False)
class Entry:
    """An attempt, with all that has been worked out about it."""

    attempt: Attempt
    identity: Identity
    work: Work
    is_assigned: bool = False
    verdicts: Verdicts | None = None  # None if it was not run.
    marks: dict[str, Mark] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)  # What the lecturer should look at.
    why: str = ""  # That it counts, or that it does not.

    @property
    def points(self) -> float:
        return sum(mark.points or 0 for mark in self.marks.values())

    @property
    def notes(self) -> list[str]:
        """For the lecturer."""
        run = self.verdicts.notes if self.verdicts else []
        return [note for note in (self.identity.note, *self.work.notes, *run) if note]

    @property
    def notes_for_student(self) -> list[str]:
        return [n for n in self.notes if n != self.identity.note and not n.startswith(MOVED)]

    @property
    def is_final(self) -> bool:
        is_marked = self.marks and all(mark.points is not None for mark in self.marks.values())
        return bool(is_marked) and not self.doubts

    @property
    def is_late(self) -> bool:
        stamp = stamp_of(self.attempt.file)
        return bool(stamp and stamp.is_late)


def matched(
    attempts: Attempts, students: Sequence[Student], releases: Sequence[NotebookNode]
) -> dict[str, list[Entry]]:
    """Each student's attempts. Those of nobody are under "". The latest release comes first."""
    assignment, found = releases[0].metadata.assignment, dict[str, list[Entry]]()
    directory, owners = Directory(students, assignment), attempts.decided_owners()
    present_ids = {former: student.id for student in students for former in student.former_ids}
    for key, attempt in sorted(attempts.by_key.items()):
        submission = Submission([], [attempt.problem])
        if not attempt.problem:
            submission = read_submission(attempts.content_of(attempt), assignment)
        identity = directory.identify(attempt.file, submission.typed_ids, attempt.sender)
        entry = Entry(attempt, identity, work_in(submission, releases), is_assigned=key in owners)
        if key in owners:
            owner = present_ids.get(owners[key], owners[key])
            numbers_of = identity.numbers_of if identity.student == owner else ""
            entry.identity = Identity(owner, Evidence.PATH, numbers_of=numbers_of)
            entry.why = "You set it aside."
        elif submission.is_misplaced:
            entry.identity = Identity(suspects=identity.suspects | {identity.student})
            entry.doubts = ["It is not marked."]
        elif (marked_for := present_ids.get(attempt.marked_for, attempt.marked_for)) not in (
            "",
            identity.student,
        ):
            entry.identity = Identity(marked_for)
            entry.doubts = [f"It was marked for {attempt.marked_for}, but may not be theirs."]
        elif not identity.student:
            entry.identity, entry.doubts = replace(identity, note=""), [identity.note]
        found.setdefault(entry.identity.student, []).append(entry)
    return found


def contenders(entries: list[Entry]) -> list[Entry]:
    """A blank copy, a scratch notebook or a file that cannot be read gives way to any answer."""
    return [entry for entry in entries if entry.work.answered] or entries


def counted(entries: list[Entry], chosen: str = "") -> Entry:
    """The one that counts. Each is told why it does or does not."""
    answered = contenders(entries)
    senders = _surest_senders(answered)
    # Time decides only among one sender's files. Another's must never lower the mark.
    best = max(map(_latest, senders), key=_merit)
    winner = next((entry for entry in entries if entry.attempt.key == chosen), best)
    own = next(files for files in senders if best in files)
    for entry in entries:
        if entry is winner:
            entry.why = _why_it_counts(winner, entries, own, chosen, len(senders) > 1)
        elif entry.attempt.content == winner.attempt.content:
            entry.why = "It is a copy of the one that counts."
        elif entry not in answered:
            entry.why = "It has no answers."
        elif entry in own or entry.is_assigned or winner.attempt.key == chosen:
            entry.why = f"{winner.attempt.key} counts instead."
        else:
            entry.why = f"It may not be {entry.identity.student}'s, who has another attempt."
            entry.doubts = entry.doubts or [entry.why]
    return winner


def _surest_senders(entries: list[Entry]) -> list[list[Entry]]:
    """The files of each person who may be the student, leaving out those less sure than others."""
    by_account = defaultdict[str, list[Entry]](list)
    anonymous = []
    for entry in entries:
        if stamp := stamp_of(entry.attempt.file):
            by_account[f"{stamp.platform} {stamp.account}"].append(entry)
        elif entry.identity.evidence >= Evidence.PATH:
            by_account["named in the path"].append(entry)
        else:
            anonymous.append([entry])
    groups = list(by_account.values())
    known = [g for g in groups if any(e.identity.evidence == Evidence.PLATFORM for e in g)]
    return [[entry for files in known for entry in files]] if known else groups or anonymous


def _latest(entries: list[Entry]) -> Entry:
    return max(entries, key=lambda entry: (entry.work.is_handout, *_time(entry), *_merit(entry)))


def _time(entry: Entry) -> tuple[int, float]:
    stamp = stamp_of(entry.attempt.file)
    return (stamp.order, 0) if stamp and stamp.order else (0, entry.attempt.modified)


def _merit(entry: Entry) -> tuple[float, int, str]:
    return entry.points, entry.work.answered, entry.attempt.key


def _why_it_counts(
    winner: Entry, entries: list[Entry], own: list[Entry], chosen: str, is_unsure: bool
) -> str:
    if len(entries) == 1:
        return ONLY_ATTEMPT
    rivals = [e for e in own if e.attempt.content != winner.attempt.content]
    if winner.attempt.key == chosen:
        reason = "you chose it"
    elif is_unsure or any(_time(entry) == _time(winner) for entry in rivals):
        reason = "it scores best, and nothing reliable says which is the last"
    elif rivals:
        reason = f"it is the last by {'the platform' if _time(winner)[0] else 'its file time'}"
    else:
        reason = "the others are copies, blank, scratch work or in doubt"
    came_again = any(e.attempt.last_seen > winner.attempt.last_seen for e in rivals)
    unread = [e.attempt.file for e in entries if not e.work.was_read and e is not winner]
    remarks = {
        "Another was on time.": winner.is_late and not all(entry.is_late for entry in entries),
        "Another scores more.": max(entry.points for entry in entries) > winner.points,
        "An earlier one has since come again.": came_again and not _time(winner)[0],
        f"Look for written answers in {', '.join(unread)}.": unread,
    }
    return " ".join([f"Of {len(entries)} attempts, {reason}.", *filter(remarks.get, remarks)])
