"""Bring a class into line with a new class list: who joins, who leaves, and whose id changes."""

from collections.abc import Sequence
from dataclasses import replace

from course.delivery.teaching.roster import Student
from course.homework import same_id


def enrolled(earlier: Sequence[Student], listed: Sequence[Student]) -> list[Student]:
    """Everyone that there has been. A list that shares nobody with the class only adds to it."""
    known = {same_id(student.id): student for student in earlier}
    by_alias = {same_id(alias): student for student in earlier for alias in student.aliases}
    found: dict[str, Student] = {}  # By the earlier id.
    newcomers = []
    for new in listed:
        # In a list that goes by other ids, an id keeps its first spelling, which names its folders.
        others = [by_alias.get(same_id(new.id)), *(known.get(same_id(a)) for a in new.aliases)]
        namesakes = (old for old in others if old and old.name and old.name == new.name)
        old = known.get(same_id(new.id)) or next(namesakes, None)
        if old and new.id not in old.former_ids:
            found[old.id] = _merged(old, new, old.id)
        else:
            newcomers.append(new)

    missing = [old for old in earlier if old.id not in found]
    for new in list(newcomers):
        candidates = [old for old in missing if _is_corrected(old, new)]
        if len(candidates) == 1 and sum(_is_corrected(candidates[0], n) for n in newcomers) == 1:
            found[candidates[0].id] = _merged(candidates[0], new, new.id)
            newcomers.remove(new)
    kept = [found.get(s.id) or replace(s, has_left=s.has_left or bool(found)) for s in earlier]
    return [*kept, *newcomers]


def _is_corrected(old: Student, new: Student) -> bool:
    """Whether they are one person, under an id that was wrong."""
    if old.id == f"{new.id}.0" or new.id in old.former_ids:
        return True
    old_aliases, new_aliases = set(old.aliases) - set(old.former_ids), set(new.aliases)
    is_another = old_aliases and new_aliases and not old_aliases & new_aliases
    return bool(old.name) and old.name == new.name and not is_another


def _merged(old: Student, new: Student, id: str) -> Student:
    aliases = {a for a in (*old.aliases, *new.aliases, old.id, new.id) if same_id(a) != same_id(id)}
    former_ids = {*old.former_ids, old.id} - {id}
    # A list of the lecturer's own must not wipe out what a platform's has said.
    listed = old.listed if old.platform and not new.platform else new.listed
    return Student(id, new.name or old.name, (*sorted(aliases),), listed, (*sorted(former_ids),))
