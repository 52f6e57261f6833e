"""Whose a file is. Every clue names some students, and a file belongs to the one whom all name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from course.delivery.teaching.platforms import Stamp, stamp_of
from course.delivery.teaching.roster import Student
from course.homework import same_id

MAX_WORDS = 8  # In one id or name.


class Evidence(IntEnum):
    """What named the student, from the least sure to the surest."""

    NONE = 0
    TYPED = 1
    PATH = 2
    PLATFORM = 3


@dataclass(frozen=True)
class Identity:
    student: str = ""  # Empty if the file is held back.
    evidence: Evidence = Evidence.NONE
    note: str = ""
    suspects: frozenset[str] = frozenset()  # Whose it might be, if it is held back.
    numbers_of: str = ""  # The id that set its numbers, if that has been corrected since.


@dataclass(frozen=True)
class _Clue:
    source: str
    evidence: Evidence
    students: frozenset[str]


def _words(name: str) -> list[str]:
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return re.findall(r"[^\W_]+", plain.casefold())


class Directory:
    """The class list, indexed so that a file's owner is found without reading through it."""

    def __init__(self, students: Sequence[Student], assignment: str) -> None:
        self.assignment, self.names = same_id(assignment), {s.id: s.name for s in students}
        self.by_id = {same_id(s.id): s.id for s in students}
        self.former_ids = {student.id: student.former_ids for student in students}
        self.by_alias, self.by_name, self.by_word = (defaultdict[str, set[str]](set) for _ in "abc")
        for student in students:
            for alias in student.aliases:
                self.by_alias[same_id(alias)].add(student.id)
            words = _words(student.name)
            for turn, word in enumerate(words):  # "adaquill" and "quillada"
                self.by_name["".join(words[turn:] + words[:turn])].add(student.id)
                self.by_word[word].add(student.id)

    def identify(self, file: str, typed_ids: Sequence[str], sender: str = "") -> Identity:
        stamp = stamp_of(file)
        name = sender or (stamp.name if stamp else "")
        clues = [
            *(self._from_platform(stamp, name) if stamp else []),
            *self._from_path(stamp.rest if stamp else file, counts_short_ids=not stamp),
            *(_Clue("its STUDENT line", Evidence.TYPED, self._with_id(id)) for id in typed_ids),
        ]
        clues = [clue for clue in clues if clue.students]
        if not clues:
            return Identity(note="It belongs to nobody on the class list.")
        agreed = frozenset.intersection(*(clue.students for clue in clues))
        if len(agreed) != 1:
            said = (f"{c.source} names {' or '.join(sorted(c.students)[:5])}" for c in clues)
            note = f"It is in doubt: {', and '.join(dict.fromkeys(said))}."
            return Identity(note=note, suspects=frozenset().union(*(c.students for c in clues)))
        [student] = agreed
        evidence = max((c.evidence for c in clues if len(c.students) == 1), default=Evidence.TYPED)
        # Moodle's folder may be named after a group, or say only "Participant".
        is_nobodys = stamp and stamp.platform == "Moodle" and not self._resembles_anyone(name)
        if evidence < Evidence.PLATFORM and not (is_nobodys or self._could_be(student, name)):
            note = f"It is in doubt: it names {student}, but {name} handed it in."
            return Identity(note=note, suspects=agreed)
        if former := [
            id for id in self.former_ids[student] if same_id(id) in map(same_id, typed_ids)
        ]:
            return Identity(student, evidence, numbers_of=former[0])
        mistyped = [id for id in typed_ids if same_id(id) != same_id(student)]
        note = f"Moodle names {name}, so it was matched by its id." if is_nobodys else ""
        if mistyped:
            note = f"Its STUDENT is {mistyped[0]}, but it was marked with {student}'s numbers."
        return Identity(student, evidence, note)

    def _resembles_anyone(self, name: str) -> bool:
        words = [word for word in _words(name) if len(word) > 2]
        return "".join(_words(name)) in self.by_name or any(w in self.by_word for w in words)

    def _with_id(self, text: str) -> frozenset[str]:
        key = same_id(text)
        return frozenset([self.by_id[key]] if key in self.by_id else self.by_alias.get(key, ()))

    def _could_be(self, student: str, name: str) -> bool:
        """Platforms shorten and respell names, so one word in common is enough."""
        known, joined = _words(self.names[student]), "".join(_words(name))
        shares_a_word = any(word in joined for word in known if len(word) > 2)
        return not (known and joined) or shares_a_word or student in self.by_name.get(joined, ())

    def _from_platform(self, stamp: Stamp, name: str) -> list[_Clue]:
        holders: frozenset[str] = frozenset()
        if stamp.platform == "Blackboard":  # The username follows a title, and either may hold "_".
            parts = stamp.account.split("_")
            endings = (self._with_id("_".join(parts[first:])) for first in range(1, len(parts)))
            holders = next(filter(None, endings), holders)
        elif stamp.platform == "Canvas":  # Its number may be another student's id, by chance.
            by_chance = {
                s for s in self._with_id(stamp.account) if name and self._could_be(s, name)
            }
            holders = frozenset(self.by_alias.get(stamp.account) or by_chance)
        named = frozenset(self.by_name.get("".join(_words(name)), ()))
        return [_Clue(stamp.platform, Evidence.PLATFORM, found) for found in (holders, named)]

    def _from_path(self, path: str, counts_short_ids: bool) -> list[_Clue]:
        # Without the assignment's name, and the "(1)" or "-1" that marks a second copy.
        noise = rf"{re.escape(self.assignment)}(?:-\d\b)?|\(\d+\)|\.(?:ipynb|zip|pdf|txt|html|py)\b"
        parts = [part.strip(" _-") for part in re.sub(noise, " ", same_id(path)).split("/")]
        found = [students for part in parts for students in self._named_in(part, counts_short_ids)]
        return [_Clue("its path", Evidence.PATH, students) for students in found]

    def _named_in(self, text: str, counts_short_ids: bool) -> list[frozenset[str]]:
        """The longest id or full name at each place. So "Bram Oakes" hides the id "oakes"."""
        words, found, first = list(re.finditer(r"[^\W_]+", text)), [], 0
        while first < len(words):
            for last in reversed(range(first, min(len(words), first + MAX_WORDS))):
                span = text[words[first].start() : words[last].end()]
                is_short = len(span) < (4 if span.isdigit() else 3)
                if is_short and not (counts_short_ids and span == text):
                    continue
                students = self.by_name.get("".join(_words(span)), set()) | self._with_id(span)
                if students:  # An id that is also a surname might mean anyone of that name.
                    found.append(frozenset(students | self.by_word.get(span, set())))
                    first = last
                    break
            first += 1
        return found
