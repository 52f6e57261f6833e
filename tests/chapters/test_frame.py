"""What a student sees of a chapter's source, and what happens around an exercise."""

import re
import symtable

import pytest
import torch
from support.commands import ROOT

from course.chapters import frame
from course.chapters.exercise import Exercise
from course.chapters.gathering import all_exercises
from course.delivery.authoring.claims import at_full_size, without_claims
from course.delivery.authoring.notebooks import read_source
from course.delivery.authoring.targets import read_notebook
from course.views.diagrams import DIAGRAMS

STEMS = [path.stem for path in sorted(ROOT.glob("solutions/[0-9]*.py"))]
SOURCE = """x = train(profile.size(100, smoke=1), *profile.size((), smoke=(2, 1)))
assert x > 0, (
    "why"
)
for y in x:
    assert y
for y in x:
    print(y)
    assert y
if profile.full_size:
    z = x
    assert z"""


def test_claims_and_sizes_are_taken_out_and_all_else_stays():
    assert at_full_size(without_claims(SOURCE)) == "x = train(100)\nfor y in x:\n    print(y)"


@pytest.mark.parametrize("stem", STEMS)
def test_a_chapter_is_clean_linked_and_has_real_images(stem):
    for folder in ("notebooks", "solutions"):
        cells = read_notebook(ROOT / folder / f"{stem}.ipynb").cells
        code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
        assert not re.search(r"\bassert\b|\bprofile\b", code)
        in_view = [
            c.source for c in cells if not c.metadata.get("jupyter", {}).get("source_hidden")
        ]
        assert not re.search(r"^views\.(plot|table)\(", "\n".join(in_view), re.MULTILINE)
        links = re.findall(r"\]\((.*?)\)", cells[-1].source)
        assert len(links) == 4 - (stem in (STEMS[0], STEMS[-1]))
        assert all((ROOT / folder / link).exists() for link in links)
        assert cells[-1].source in cells[0].source
    shown = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    assert any("image/png" in data for data in shown)
    assert not any("image/png" in data.get("text/html", "") for data in shown)


def test_every_diagram_is_in_a_chapter():
    sources = "".join(path.read_text("utf-8") for path in ROOT.glob("solutions/[0-9]*.py"))
    assert set(re.findall(r'views.diagram\("(\w+)"', sources)) == set(DIAGRAMS)


@pytest.mark.parametrize("name", [n for n, e in all_exercises().items() if isinstance(e, Exercise)])
def test_an_answer_in_double_precision_reaches_later_cells_in_the_usual_type(name):
    exercise = all_exercises()[name]
    adopted = exercise.adopted(lambda *a: torch.as_tensor(exercise.solution(*a)).double())
    for case in exercise.cases:
        if isinstance(expected := exercise.solution(*case), torch.Tensor):
            assert adopted(*case).dtype == expected.dtype


def test_a_cell_that_used_a_stand_in_says_so(monkeypatch):
    shown = []
    monkeypatch.setattr(frame, "display", lambda data, raw: shown.append(data["text/plain"]))
    for answer, is_said in [
        (lambda r: r, True),
        (lambda r: all_exercises()["group_advantages"].solution(r), False),
    ]:
        answer.__name__ = "group_advantages"
        assert frame.checked(answer)(torch.tensor([[1.0, 2.0]]))[0, 0] < 0
        shown.clear()
        frame._say_who_stood_in(None)
        assert ("ran the library's `group_advantages`" in "".join(shown)) == is_said


@pytest.mark.parametrize("stem", STEMS)
def test_no_variable_takes_another_meaning_in_a_later_cell(stem):
    """Or an earlier cell that is run again would show something else under its old caption."""
    owners = {}
    cells = [
        c.source for c in read_source(ROOT / f"solutions/{stem}.py").cells if c.cell_type == "code"
    ]
    tables = [symtable.symtable(without_claims(cell), stem, "exec") for cell in cells]
    for table in tables:
        for symbol in table.get_symbols():
            owners.setdefault(symbol.get_name(), []).append(symbol.is_assigned())
    assert [name for name, uses in owners.items() if sum(uses) > 1 and not all(uses)] == []
