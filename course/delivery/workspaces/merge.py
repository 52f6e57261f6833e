"""Carry a student's work from an old copy of a chapter into a new one.

A cell's `origin` is its digest when it was generated. A cell without one counts as the student's,
unless the new chapter has the very same cell.
"""

import copy
import re
from collections import defaultdict
from difflib import SequenceMatcher
from itertools import pairwise

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from course.delivery.authoring.notebooks import BLANK_TEXT, cell_digest, defines, exercise_name

GONE = "**Your work on `{}`.** That exercise is no longer in this chapter."
CHANGED = "**Your version of a cell that has changed or gone.**"
REWORDED = "**This exercise has changed.** Your answer follows. The exercise now reads:"
ASKED_BEFORE = "**This question has been reworded.** Your answer, which follows, was to this:"
NO_LONGER_ASKED = "**This question is no longer asked.** Your answer follows."
_BLANK_ANSWER = cell_digest(new_markdown_cell(BLANK_TEXT))
_BLANK = "    # YOUR CODE HERE\n    raise NotImplementedError"


def carry_over(old: NotebookNode, new: NotebookNode) -> NotebookNode:
    """Each answer lands in its exercise's cell, and all else that they wrote stays in view."""
    merged = copy.deepcopy(new)
    places = _places(old.cells, merged.cells)
    names = set(map(exercise_name, merged.cells))
    gone = {name for cell in old.cells if (name := exercise_name(cell)) and name not in names}
    before = defaultdict[int, list[NotebookNode]](list)  # What goes in front of each new cell.
    for number, cell in enumerate(old.cells):
        if cell_digest(cell) == cell.metadata.get("origin"):
            continue
        question = _question_of(number, old.cells)
        if (place := places.get(number)) is not None:
            if question and question != new.cells[place - 1].source:
                before[place].append(new_markdown_cell(f"{ASKED_BEFORE}\n\n{_cited(question)}"))
            before[place] += _fill(merged.cells[place], cell)
        else:
            asked = [new_markdown_cell(f"{NO_LONGER_ASKED}\n\n{_cited(question)}")] * bool(question)
            before[_nearby(number, places, len(merged.cells))] += [*asked, _kept(cell, gone)]
    in_order = [[*before[place], cell] for place, cell in enumerate(merged.cells)]
    merged.cells = [cell for cells in [*in_order, before[len(merged.cells)]] for cell in cells]
    return merged


def _question_of(number: int, cells: list[NotebookNode]) -> str:
    """If this is our cell for a written answer, the cell of ours above it."""
    if cells[number].metadata.get("origin") != _BLANK_ANSWER:
        return ""
    return next((c.source for c in reversed(cells[:number]) if "origin" in c.metadata), "")


def _cited(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.splitlines())


def _places(old: list[NotebookNode], new: list[NotebookNode]) -> dict[int, int]:
    """Where each old cell is now: an exercise by its name, and any other by its text."""
    then = [cell.metadata.get("origin") or cell_digest(cell) for cell in old]
    ours = [n for n, cell in enumerate(old) if "origin" in cell.metadata] or range(len(old))
    above = {number: old[previous].source for previous, number in pairwise(ours)}
    now, found = list(map(cell_digest, new)), dict[int, int]()
    for place, cell in enumerate(new):
        same = [n for n, digest in enumerate(then) if digest == now[place] and n not in found]
        if name := exercise_name(cell):
            same = _attempts_at(name, old) or same
        elif _is_answer(cell) or now.count(now[place]) > 1:  # It is known by the cell above it.
            likeness = {n: _likeness(above.get(n, ""), new[place - 1].source) for n in same}
            same = sorted((n for n in same if likeness[n] > 0.8), key=lambda n: -likeness[n])
        if free := [n for n in same if n not in found]:
            found[free[0]] = place
    return found


def _attempts_at(name: str, cells: list[NotebookNode]) -> list[int]:
    """Our cell if they wrote in it, then any checked copy, and then our cell left blank."""
    ours = [n for n, c in enumerate(cells) if "origin" in c.metadata and defines(c, name)]
    edited = [n for n in ours if cell_digest(cells[n]) != cells[n].metadata.origin]
    copies = [n for n, c in enumerate(cells) if exercise_name(c) == name and n not in ours]
    return [*edited, *reversed(copies), *ours]


def _likeness(first: str, second: str) -> float:
    return SequenceMatcher(None, first.split(), second.split(), autojunk=False).ratio()


def _is_answer(cell: NotebookNode) -> bool:
    """A cell for a written answer, with no question in it."""
    return cell.source.startswith(BLANK_TEXT)


def _nearby(number: int, places: dict[int, int], end: int) -> int:
    """In front of the next cell that is still there, so that a helper precedes its exercise."""
    return places.get(min((n for n in places if n > number), default=-1), end)


def _fill(place: NotebookNode, theirs: NotebookNode) -> list[NotebookNode]:
    """Put their work in our cell. Returns a notice, if that hides a change of ours."""
    ours, origin = place.source, theirs.metadata.get("origin")
    carried = ("source", "outputs", "execution_count", "attachments")
    is_same_type = place.cell_type == theirs.cell_type
    place.update({k: theirs[k] for k in carried if k in theirs and (is_same_type or k == "source")})
    if place.metadata.origin in (origin, cell_digest(theirs)):
        return []
    if ours.endswith(_BLANK) and (body := _body(theirs.source, origin)):
        place.source = ours.removesuffix(_BLANK) + body
        return []
    return [new_markdown_cell(f"{REWORDED}\n\n{_quoted(ours)}")]


def _body(source: str, origin: str | None) -> str:
    """What they wrote in place of the blank, if all above it is as we gave it."""
    starts = (line.end() for line in re.finditer("\n", source))
    blanks = {at: NotebookNode(cell_type="code", source=source[:at] + _BLANK) for at in starts}
    return next((source[at:] for at, blank in blanks.items() if cell_digest(blank) == origin), "")


def _kept(cell: NotebookNode, gone: set[str]) -> NotebookNode:
    """Code that belonged to what has gone becomes text, so that Run All passes over it."""
    kept, was_ours = copy.deepcopy(cell), "origin" in cell.metadata
    kept.id = new_code_cell().id
    kept.metadata.pop("origin", None)
    if cell.cell_type != "code":
        kept.source = f"{CHANGED}\n\n" * was_ours + cell.source
        return kept
    mentioned = sorted(gone & set(re.findall(r"\w+", cell.source)))
    if mentioned or (was_ours and not exercise_name(cell)):
        heading = GONE.format(mentioned[0]) if mentioned else CHANGED
        return new_markdown_cell(f"{heading}\n\n{_quoted(cell.source)}")
    # It may use a name that the chapter no longer has.
    kept.metadata["tags"] = sorted({*kept.metadata.get("tags", []), "raises-exception"})
    return kept


def _quoted(code: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}python\n{code}\n{fence}"
