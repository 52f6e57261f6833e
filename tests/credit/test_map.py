import re

from course.chapters.contents import number_of, read_contents
from course.credit import METHODS
from course.credit.survey import FAMILIES, GRANULARITIES, READ, load_map


def test_every_method_on_the_map_is_described():
    entries = load_map()
    assert len({e.name for e in entries}) == len(entries)
    assert sum(e.placed_by == "survey" for e in entries) == 47
    for entry in entries:
        assert entry.granularity in GRANULARITIES and entry.family in FAMILIES
        assert entry.idea and entry.needs and entry.cost and entry.title
        if entry.name not in ("Stitch", "Ledger"):
            assert re.fullmatch(r"\d{4}\.\d{5}", entry.arxiv) and entry.read in READ


def test_the_map_knows_what_is_built_here():
    built = [entry for entry in load_map() if entry.method or entry.chapter]
    assert {entry.method for entry in built} <= set(METHODS)
    assert {number_of(e.chapter) for e in built} <= {c.number for c in read_contents()}


def test_every_gap_in_the_map_has_a_reason():
    assert all(entry.method or "Not built, because" in entry.note for entry in load_map())
