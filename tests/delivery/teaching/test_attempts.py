"""No file, in any order and however it is interrupted, costs a student marks that were theirs."""

import itertools
import os
import zipfile
from pathlib import Path

import nbformat
import pytest
from hypothesis import Phase, given, settings, strategies as st
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

pytest.importorskip("nbgrader")
pytestmark = pytest.mark.slow

from small_class import (
    ADA,
    BRAM,
    CLEO,
    NAME,
    RIGHT,
    SOURCES,
    STUDENTS,
    WRONG,
    SmallClass,
    as_zip,
    row_of,
    totals,
)
from sqlalchemy.orm import Session

from course.cli import main
from course.delivery.teaching import downloads
from course.delivery.teaching.release import release
from course.errors import CourseError

IN_CODE = {"comment": "# My idea.", "string": '"""My idea."""', "prose as code": "My idea."}
SCRATCH = new_notebook(cells=[new_code_cell("def double(x): return 1"), new_markdown_cell("Hm")])


def test_a_file_in_doubt_is_held_back_listed_first_and_can_be_assigned(room, capsys):
    room.drop({"quillada_5101_900_a.ipynb": room.notebook(ADA)})
    rows = room.drop({"oakesbram_LATE_5102_901_a-1.ipynb": room.notebook(ADA, WRONG)})
    assert totals(rows) == {ADA: 3} and "Held back" in rows[0]["notes"]
    assert room.mark()[0] == rows[0] and "may be theirs" in row_of(rows, BRAM)["notes"]
    command = ["mark", "9", "--out", str(room.folder), "--assign"]
    assert main([*command, f"{rows[0]['attempt key']}=999"]) == main([*command, f"x={BRAM}"]) == 2
    assert main([*command, f"{rows[0]['attempt key']}={BRAM}"]) == 0
    assert "Files in doubt: 0" in capsys.readouterr().out
    assert totals(room.mark()) == {ADA: 3, BRAM: 0}
    assert totals(room.mark(assign={rows[0]["attempt key"]: "nobody"})) == {ADA: 3}
    assert not room.feedback_path(BRAM, NAME).exists()


def test_every_attempt_keeps_its_marks_and_any_can_be_chosen(room):
    first, second = "quillada_5101_900_a.ipynb", "quillada_5101_901_a-1.ipynb"
    room.drop({first: room.notebook(ADA, why="One.", how="Same.")})
    (
        room.by_hand(ADA, "why", 2),
        room.by_hand(ADA, "how", 1),
        room.by_hand(ADA, "why", comment="Yes"),
    )
    ada = row_of(room.drop({second: room.notebook(ADA, WRONG, why="Two.", how="Same.")}), ADA)
    assert (ada["points so far"], ada["why"], ada["how"], ada["file"]) == (1, None, 1, second)
    assert "Yes" not in ada["feedback"] and room.shown(ADA)["why"] == "Two."
    assert "last by the platform. Another scores more" in ada["why it counts"]
    assert {a["file"]: (a["points so far"], a["is counted"]) for a in room.attempts()} == {
        first: ("6", ""),
        second: ("1", "yes"),
    }
    ada = row_of(room.mark(choose=[first]), ADA)
    assert (ada["total"], ada["status"]) == (6, "marked") and "why: Yes" in ada["feedback"]
    assert (
        room.shown(ADA)["why"] == "One."
        and "you chose it" in row_of(room.mark(), ADA)["why it counts"]
    )


@pytest.mark.parametrize(
    "given", [{"part": "double_tests", "score": 2}, {"part": "double", "comment": "Hm"}]
)
def test_new_code_asks_again_for_a_mark_or_comment_given_by_hand(room, given):
    room.drop({"101.ipynb": room.notebook(ADA, WRONG)})
    room.by_hand(ADA, **given)
    ada = row_of(room.drop({"101.ipynb": room.notebook(ADA, WRONG, why="More.")}, at=1.1e9), ADA)
    assert (
        ada["double_tests"] == given.get("score", 0) and given.get("comment", "") in ada["feedback"]
    )
    ada = row_of(room.drop({"101.ipynb": room.notebook(ADA)}, at=1.2e9), ADA)
    assert (ada["double_tests"], ada["status"]) == (None, "1 to mark by hand")
    assert "Hm" not in ada["feedback"] and row_of(room.mark(), ADA) == ada
    room.by_hand(ADA, "double_tests")
    assert row_of(room.mark(), ADA)["total"] == 3


def test_scratch_work_and_blank_copies_displace_nothing(room):
    later = [SCRATCH, room.notebook(ADA, None), b"%PDF", room.notebook(ADA, None, student="")]
    room.drop({"quillada_5101_900_a.ipynb": room.notebook(ADA)})
    rows = room.drop({f"quillada_5101_90{n}_b.ipynb": c for n, c in enumerate(later, start=1)})
    assert totals(rows) == {ADA: 3} and len(room.attempts()) == 5 and rows[0]["id"] == ADA


def test_a_file_that_anyone_might_have_made_cannot_lower_a_total(room):
    room.drop({"mine.ipynb": room.notebook(ADA, WRONG, why="So.", how="Thus.")})
    room.by_hand(ADA, "why", 2), room.by_hand(ADA, "how", 1), room.by_hand(ADA, "double_tests", 1)
    rows = room.drop({"final.ipynb": room.notebook(ADA)}, at=2e9)
    assert totals(rows) == {ADA: 4} and rows[0]["notes"].startswith("Held back")


def test_an_old_download_unzipped_again_does_not_become_the_latest(room):
    name = "Ada Quill_7001_assignsubmission_file/a.ipynb"
    versions = [(WRONG, 1e9), (RIGHT, 1.1e9), (WRONG, 1.2e9)]
    found = [totals(room.drop({name: room.notebook(ADA, code)}, at)) for code, at in versions]
    assert [marks[ADA] for marks in found] == [0, 3, 3]


@pytest.mark.parametrize("where", ["zip", "folder", "zip in a folder"])
def test_downloads_are_read_as_they_come(room, where):
    attempt = "HW 1_x77_attempt_2026-10-05-09-00-00"
    files = {
        "quillada_5101_900_work.zip": as_zip({"w/a.ipynb": room.notebook(""), "w/x.png": b"1"}),
        "Bram Oakes_7002_assignsubmission_file_a.ipynb": room.notebook(""),
        f"{attempt}.txt": "Name: Cléo Marsh (x77)\r\nAssignment: HW 1".encode(),
        f"{attempt}_a.ipynb": room.notebook(""),
        "__MACOSX/._a.ipynb": b"litter",
    }
    files = {"submissions.zip": as_zip(files)} if where == "zip in a folder" else files
    rows = room.drop(files, zipped=where == "zip")
    assert totals(rows) == {ADA: 3, BRAM: 3, CLEO: 3} and len(rows) == 3


def test_what_is_past_a_limit_is_named_and_stops_nobody_else(room, monkeypatch):
    monkeypatch.setattr(downloads, "LARGEST_FILE_MB", 1)
    huge = b" " * 2_000_000
    files = {
        "101.zip": as_zip({"a.ipynb": huge}),
        "102.ipynb": huge,
        "103.ipynb": room.notebook(""),
    }
    rows = room.drop(files, zipped=True)
    assert totals(rows)[CLEO] == 3 and all("1 MB" in row["notes"] for row in rows[:2])
    monkeypatch.setattr(downloads, "MAX_FILES", 2)
    with pytest.raises(CourseError, match="over the limit of 2 files"):
        room.drop(files)
    (room.folder.parent / "cut.zip").write_bytes(as_zip(files)[:-30])
    with pytest.raises(CourseError, match="damaged"):
        room.mark(room.folder.parent / "cut.zip")


@pytest.mark.parametrize("cell", ["student", "cell-003", "double_tests"])
def test_an_import_counts_in_any_cell(room, cell):
    notebook = room.notebook(ADA, "def double(x):\n    return operator.mul(2, x)")
    [edited] = [c for c in notebook.cells if c.id == cell]
    edited.source += "\nimport operator"
    assert totals(room.drop({"a.ipynb": notebook})) == {ADA: 3}


@pytest.mark.parametrize("how", ["below", "above", "second copy", "in the question", *IN_CODE])
def test_a_written_answer_appears_beside_its_question(room, how):
    notebook = room.notebook(ADA)
    place = [cell.id for cell in notebook.cells].index("how")
    if how == "in the question":
        notebook.cells[place - 1].source += "\n\nMy idea."
    else:
        added = new_code_cell(IN_CODE[how]) if how in IN_CODE else new_markdown_cell("My idea.")
        if how == "second copy":
            added.metadata, notebook.cells[place].source = notebook.cells[place].metadata, "First."
        notebook.cells.insert(place + (how != "above"), added)
    ada = row_of(room.drop({"a.ipynb": notebook}), ADA)
    assert "My idea." in room.shown(ADA)["how"] and "is shown with: how" in ada["notes"]
    assert ada["how"] is None


def test_a_class_of_format_1_opens_whole_and_can_be_marked_again(tmp_path, fresh):
    zipfile.ZipFile(Path(__file__).with_name("class_of_format_1.zip")).extractall(tmp_path)
    room = SmallClass(tmp_path / "class")
    for rows in (room.mark(), room.mark(tmp_path / "in"), room.released().mark()):
        ada, bram, cleo = rows
        assert (ada["total"], ada["why"], ada["status"]) == (4.5, 1.5, "marked")
        assert (bram["double_tests"], bram["why"], cleo["status"]) == (1, None, "no submission")
        assert "why: Say more." in ada["feedback"] and len(room.attempts()) == 2
    again = room.notebook(ADA, WRONG, why="Because 101 says so.")
    assert totals(room.drop({"101.ipynb": again}, at=4e9))[ADA] == 1.5


ON_CANVAS = {ADA: "quillada_5101", BRAM: "oakesbram_5102"}
ON_MOODLE = {ADA: "Ada Quill_7001", BRAM: "Bram Oakes_7002"}
PATHS = {
    "Canvas": lambda s, n: f"{ON_CANVAS[s]}_90{n}_a.ipynb",
    "Moodle": lambda s, n: f"{ON_MOODLE[s]}_assignsubmission_file/{n}.ipynb",
    "Blackboard": lambda s, n: f"HW_u{s}x_attempt_2026-10-0{n + 1}-09-00-00_a.ipynb",
    "id": lambda s, n: f"{s}/{n}a.ipynb",
    "anonymous": lambda s, n: f"final {s}{n}x.ipynb",
}
STRAYS = st.tuples(
    st.sampled_from(list(PATHS)),
    st.sampled_from([ADA, BRAM, "", "1O2"]),
    st.sampled_from([RIGHT, WRONG, None, "scratch", "junk", "duplicate"]),
) | st.tuples(st.sampled_from(list(PATHS)), st.just(ADA), st.just(WRONG))  # The most dangerous.


@pytest.mark.weekly
@settings(max_examples=60, phases=[Phase.generate])
@given(st.sampled_from(list(PATHS)), st.lists(STRAYS, min_size=1, max_size=3), st.randoms())
def test_nothing_that_bram_hands_in_moves_adas_marks_in_any_order(fresh, path, strays, rng):
    room, shuffled = fresh(), fresh()
    own = PATHS[path](ADA, 0), room.notebook(ADA, why="Mine."), 1e9
    files = [own]
    for n, (kind, typed, code) in enumerate(strays, start=1):
        others = {"scratch": SCRATCH, "junk": b"\0", "duplicate": own[1]}
        files.append(
            (PATHS[kind](BRAM, n), others.get(code) or room.notebook(typed, code), 1e9 + n)
        )
    for number, (name, content, at) in enumerate(files):
        rows = room.drop({name: content}, at)
        if number == 0:
            room.by_hand(ADA, "why", 2)
        assert totals(room.mark() if number == 0 else rows)[ADA] == 5
    for name, content, at in rng.sample(files, len(files)):
        shuffled.drop({name: content}, at)
    shuffled.by_hand(ADA, "why", 2)
    assert shuffled.mark() == rows


class Killed(BaseException):
    pass


def killing(monkeypatch, moment):
    """Stop just before the file replacement or database commit of that number."""
    counter = itertools.count()

    def guarded(original):
        def guard(*arguments, **options):
            if next(counter) >= moment:
                raise Killed
            return original(*arguments, **options)

        return guard

    monkeypatch.setattr(os, "replace", guarded(os.replace))
    monkeypatch.setattr(Session, "commit", guarded(Session.commit))


def test_a_kill_at_any_moment_of_marking_loses_nothing(fresh, monkeypatch):
    for moment in itertools.count():
        room = fresh()
        room.drop({"101.ipynb": room.notebook(ADA, why="One.", how="Same.")})
        room.by_hand(ADA, "why", 2), room.by_hand(ADA, "how", 1)
        files = {"101.ipynb": room.notebook(ADA, why="Two.", how="Same."), "b": room.notebook(BRAM)}
        with monkeypatch.context() as patch:
            killing(patch, moment)
            try:
                room.drop(files, 2e9)
                break
            except Killed:
                pass
        assert (
            totals(room.drop(files, 2e9)) == {ADA: 4, BRAM: 3} and room.shown(ADA)["why"] == "Two."
        )
        [first] = [a["attempt key"] for a in room.attempts() if a["total"] == "6"]
        assert totals(room.mark(choose=[first]))[ADA] == 6
    assert moment > 10


def test_a_kill_at_any_moment_of_a_release_leaves_it_able_to_finish(fresh, tmp_path, monkeypatch):
    monkeypatch.setattr("nbgrader.api.get_alembic_version", lambda: "0")  # It takes a second.
    for moment in itertools.count():
        room = SmallClass(tmp_path / str(moment) / "class")
        with monkeypatch.context() as patch:
            killing(patch, moment)
            try:
                room.released()
                break
            except Killed:
                pass
        assert totals(room.released().drop({"a": room.notebook(CLEO)})) == {CLEO: 3}
    assert moment > 10


@pytest.mark.parametrize(
    ("file", "typed", "changes", "code", "said"),
    [
        ("a.ipynb", ADA, {}, 0, "ready to hand in"),
        ("a.ipynb", ADA, {"double": WRONG, "double_tests": "pass"}, 1, "Twice two is four"),
        ("a.ipynb", ADA, {"how": None}, 1, "how: blank"),
        ("a.ipynb", "", {}, 1, "Type your id"),
        (f"{NAME}_{BRAM} (1).ipynb", ADA, {}, 1, "in doubt"),
    ],
)
def test_a_student_can_check_a_file(room, tmp_path, capsys, file, typed, changes, code, said):
    notebook = room.notebook(typed, **{"why": "So.", "how": "Thus."} | changes)
    nbformat.write(notebook, tmp_path / file)
    assert main(["check", str(tmp_path / file)]) == code and said in capsys.readouterr().out


def test_a_student_can_check_a_handout_of_format_1(tmp_path, capsys, fresh):
    zipfile.ZipFile(Path(__file__).with_name("class_of_format_1.zip")).extractall(tmp_path)
    assert main(["check", str(tmp_path / "in/101.ipynb")]) == 1
    said = capsys.readouterr().out
    assert all(part in said for part in ("double_tests: passes", "why: written", "how: blank"))


def test_another_account_with_her_handout_lowers_nothing(room):
    room.drop({"HW_x1_attempt_2026-10-01-09-00-00_a.ipynb": room.notebook(ADA)})
    theirs = f"HW_x2_attempt_2026-10-02-09-00-00_{NAME}_{ADA}.ipynb"
    rows = room.drop({theirs: room.notebook(ADA, WRONG)})
    assert totals(rows) == {ADA: 3} and rows[0]["file"] == theirs
    again = {"HW_x1_attempt_2026-10-03-09-00-00_b.ipynb": room.notebook(ADA, RIGHT + " + 0")}
    assert row_of(room.drop(again), ADA)["file"] in again


@pytest.mark.parametrize("stray", [new_code_cell("# scratch"), new_markdown_cell("Ada Quill")])
def test_a_blank_copy_with_a_stray_mark_is_still_blank(room, stray, capsys):
    room.drop({"quillada_5101_900_a.ipynb": room.notebook(ADA, why="So.")})
    blank = room.notebook(ADA, None, why="YOUR ANSWER HEREb")
    blank.cells.append(stray)
    assert totals(room.drop({"quillada_5101_901_a.ipynb": blank})) == {ADA: 3}
    assert main(["mark", "9", "--out", str(room.folder)]) == 0
    assert "Of 2 attempts, the others are" in capsys.readouterr().out


def test_an_earlier_wording_is_still_known_after_a_new_release(room, tmp_path):
    notebook = room.notebook(ADA, "def double(x):\n    return K['f'] * x")
    notebook.cells[2].source += "\nK = {}\nK['f'] = 2"
    notebook.cells[-2].source += "\nMy idea."
    source = (SOURCES / f"{NAME}.py").read_text("utf-8").replace("halve?", "halve it?")
    (tmp_path / f"{NAME}.py").write_text("# %% [markdown]\n# New\n\n" + source, "utf-8")
    list(release(STUDENTS, tmp_path, room.folder))
    assert totals(room.drop({"a.ipynb": notebook})) == {ADA: 3}
    assert room.shown(ADA)["how"] == "My idea."


def test_a_pasted_picture_reaches_the_marker(room):
    notebook = room.notebook(ADA, how="![p](attachment:p.png)")
    notebook.cells[-1].attachments = {"p.png": {"image/png": "AAAA"}}
    room.drop({"a.ipynb": notebook})
    assert "AAAA" in room.notebook_path("autograded", ADA, NAME).read_text("utf-8")


def test_a_decision_covers_the_same_file_elsewhere_and_yields_to_a_later_one(room):
    wrong = room.notebook("", WRONG)
    assert totals(room.drop({"x.ipynb": wrong}, assign={"x.ipynb": ADA})) == {ADA: 0}
    rows = room.drop({"all/x.ipynb": wrong})
    assert rows[0]["id"] == ADA
    assert totals(room.drop({"101.ipynb": room.notebook(ADA)}, at=2e9)) == {ADA: 3}
