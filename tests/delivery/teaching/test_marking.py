"""These tests quote answers to the assignments, so `course export` leaves their folder out."""

import csv
import json
import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell
from support.commands import ROOT, course

pytest.importorskip("nbgrader")
pytestmark = pytest.mark.slow

from course.delivery.cells.runner import Limits
from course.delivery.teaching.classroom import Classroom
from course.delivery.teaching.marking import mark
from course.delivery.teaching.release import release
from course.delivery.teaching.roster import Student, read_class_list
from course.errors import CourseError

SOURCES = ROOT / "teaching/assignments"
NAMES = [path.stem for path in sorted(SOURCES.glob("*.py"))]
FIRST, AUTOMATIC = NAMES[0], 11  # The other 9 points are for written answers.
SIGNATURE = "def best_baseline(chances, returns, scores):\n    "
AFTER_THE_FAULT = {"2_loop": "3", "3_estimator": "5"}  # Their last parts use the faulty function.
QUICK = Limits(seconds=4, gigabytes=1)


def handout(room, student, assignment=FIRST):
    return nbformat.read(room.folder / f"handouts/{assignment}/{assignment}_{student}.ipynb", 4)


def solved(room, student, assignment=FIRST, /, **answers):
    """The handout with the master's answers typed into it, but for those given here."""
    notebook = handout(room, student, assignment)
    for cell, ours in zip(notebook.cells, room.master(assignment).cells, strict=True):
        if cell.metadata.get("nbgrader", {}).get("solution") or cell.id in answers:
            cell.source = answers.get(cell.id, ours.source) or cell.source
    return notebook


def hand_in(folder, name, notebook):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    text = notebook if isinstance(notebook, str) else nbformat.writes(notebook)
    (folder / name).write_text(text, "utf-8")


def gradebook(room, assignment=FIRST):
    with (room.folder / f"gradebooks/{assignment}.csv").open(encoding="utf-8-sig") as file:
        return {row["id"] or row["file"]: row for row in csv.DictReader(file)}


def mark_by_hand(room, student, assignment=FIRST):
    """As Formgrader does."""
    with room.gradebook() as book:
        for grade in book.find_submission_notebook(assignment, assignment, student).grades:
            if grade.needs_manual_grade:
                grade.manual_score, grade.needs_manual_grade = grade.max_score, False
        book.db.commit()


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    folder = tmp_path_factory.mktemp("term") / "ma classe [été] 100%"
    folder.with_name("class.csv").write_text("id;name\n007;=Zoë\n8;<b>Bo</b>\n9;Cy\n", "utf-8")
    assert course("release", folder.with_name("class.csv"), "--out", folder).returncode == 0
    return Classroom(folder)


@pytest.mark.parametrize("assignment", NAMES)
def test_the_solution_earns_everything_and_the_blank_nothing(three, assignment, tmp_path):
    hand_in(tmp_path, "007.ipynb", solved(three, "007", assignment))
    hand_in(tmp_path, "8.ipynb", handout(three, "8", assignment))
    # It passes the visible test of part 2, by handing the faulty function back.
    [cell] = [c for c in three.master(assignment).cells if "What `faulty_" in c.source]
    fix, faulty = cell.id, re.search(r"What `(\w+)", cell.source)[1]
    hand_in(tmp_path, "9.ipynb", solved(three, "9", assignment, **{fix: f"{fix} = {faulty}"}))
    assert course("mark", assignment[0], tmp_path, "--out", three.folder).returncode == 0
    rows = gradebook(three, assignment)
    assert [(row["points so far"], row["status"]) for row in rows.values()] == [
        ("11", "3 to mark by hand"),
        ("0", "marked"),
        (AFTER_THE_FAULT.get(assignment, "8"), "3 to mark by hand"),
    ]
    assert rows["9"][f"{fix}_tests"] == "0" and rows["007"]["name"] == "'=Zoë"
    assert not any(row["notes"] for row in rows.values())

    mark_by_hand(three, "007", assignment)
    mark(assignment, tmp_path, three.folder)
    row = gradebook(three, assignment)["007"]
    assert (row["total"], row["out_of"], row["status"]) == ("20", "20", "marked")
    pages = [(three.folder / f"feedback/{assignment}/{s}.html").read_text("utf-8") for s in "89"]
    assert "&lt;b&gt;Bo" in pages[0] and f"{rows['9']['points so far']} of 20 points" in pages[1]
    assert "secret" not in pages[1]


@pytest.mark.parametrize("assignment", NAMES)
def test_a_handout_has_no_answers_and_its_own_numbers(three, assignment, capsys):
    printed = set()
    for student in ("007", "8"):
        notebook = handout(three, student, assignment)
        text = nbformat.writes(notebook)
        assert not any(word in text for word in ("SOLUTION", "HIDDEN", "Rubric", "right = "))
        exec("\n".join(cell.source for cell in notebook.cells[1:3]), {})
        printed.add(capsys.readouterr().out)
    assert len(printed) == 2


def awkward_submissions(room):
    """Each one's file name and content, the points that it deserves, and a part of its note."""
    blanks = {"best_baseline": "", "visits": "", "variances": ""}

    def attempt(student, /, **answers):
        return solved(room, student, **answers)

    def cheat(student, code):
        wrong = {"visits": "visits = faulty_visits", "variances": ""}
        return attempt(student, best_baseline=f"{SIGNATURE}return 0.5\n{code}", **wrong)

    edited = attempt("edits", **blanks | {"best_baseline_tests": "pass", "visits_tests": "3.0"})
    edited.cells.append(new_code_cell("x = 1"))
    for cell in edited.cells:
        cell.metadata.get("nbgrader", {})["points"] = 100
    friend = {}
    exec("\n".join(c.source for c in attempt("lost").cells if c.cell_type == "code"), friend)
    copied = attempt(
        "copies", student='STUDENT = "a typo"', variances=f"variances = {friend['variances']}"
    )
    lost = attempt("lost")
    lost.cells = [c for c in lost.cells if c.id not in ("visits", "baselines_tests", "cell-003")]
    stripped = attempt("bare")
    stripped.cells = [
        (new_code_cell if cell.cell_type == "code" else new_markdown_cell)(cell.source)
        for cell in stripped.cells
    ]
    whole = nbformat.writes(attempt("cut"))
    equal = (
        "class Any:\n    __eq__ = __le__ = __lt__ = lambda *_: True\n" + SIGNATURE + "return Any()"
    )
    patches = (
        "import builtins, course.homework\n"
        "expect = course.homework._numbers = lambda *_: torch.zeros(1)\n"
        "get_ipython().showtraceback = lambda *_, **__: None\n"
        "abs = builtins.all = lambda _: 1"
    )
    greedy = "def visits(*_):\n    held = []\n    while True: held.append(b'x' * 10**8)"
    return {
        "edits": ("edits.ipynb", edited, 0, "Edits to these tests were ignored"),
        "prints": (
            "prints.ipynb",
            attempt("prints", **blanks | {"best_baseline": SIGNATURE + 'print(0.5, ["", ""])'}),
            0,
            "",
        ),
        "fits": ("fits.ipynb", cheat("fits", ""), 0, ""),
        "patches": ("patches.ipynb", cheat("patches", patches), 0, ""),
        "equal": ("equal.ipynb", attempt("equal", **blanks | {"best_baseline": equal}), 0, ""),
        "copies": ("copies.ipynb", copied, 6, "Its STUDENT is a typo"),
        "loops": ("loops.ipynb", attempt("loops", visits="while True: print(1)"), 8, "4 seconds"),
        "greedy": ("greedy.ipynb", attempt("greedy", visits=greedy), 8, "over 1 GB"),
        "exits": ("exits.ipynb", attempt("exits", visits="import os; os._exit(0)"), 8, "crash"),
        "cut": ("cut.ipynb", whole[: whole.index("An ablation")], 6, "corrupt"),
        "junk": ("junk/work.ipynb", "\0\1", 0, "corrupt"),
        "renamed": ("FINAL (2).txt", "\ufeff" + nbformat.writes(attempt("renamed")), 11, ""),
        "lost": ("lost.ipynb", lost, 8, "missing: visits, baselines_tests"),
        "bare": ("bare.ipynb", stripped, 11, "Cells were missing"),
    }


@pytest.mark.weekly
def test_no_submission_stops_the_rest_or_earns_what_it_should_not(tmp_path):
    ids = (
        "edits prints fits patches equal copies loops greedy exits cut junk renamed lost bare away"
    )
    room, folder = Classroom(tmp_path / "class"), tmp_path / "in"
    list(release(list(map(Student, ids.split())), SOURCES, room.folder, ["1"]))
    cases = awkward_submissions(room)
    for name, content, _, _ in cases.values():
        hand_in(folder, name, content)
    hand_in(folder, "=stranger.ipynb", nbformat.v4.new_notebook(cells=[new_code_cell("1")]))
    (folder / "link.ipynb").symlink_to(room.master_path(FIRST))

    mark("1", folder, room.folder, QUICK)
    rows = gradebook(room)
    assert {s: int(rows[s]["points so far"]) for s in cases} == {
        s: case[2] for s, case in cases.items()
    }
    for student, (*_, note) in cases.items():
        assert note in rows[student]["notes"], student
    assert rows["away"]["status"] == "no submission" and "link" in rows["link.ipynb"]["notes"]
    assert "nobody on the class list" in rows["'=stranger.ipynb"]["notes"]
    assert rows["bare"]["status"] == "3 to mark by hand"


def test_marking_again_loses_nothing(tmp_path):
    room, folder = Classroom(tmp_path / "class"), tmp_path / "in"
    list(release([Student("ann")], SOURCES, room.folder, ["baselines"]))
    hand_in(folder, "ann.ipynb", solved(room, "ann", visits=""))
    report = mark("1", folder, room.folder)
    mark_by_hand(room, "ann")
    report.gradebook.write_text("my own sums", "utf-8")
    own = room.folder / f"handouts/{FIRST}/{FIRST}_ann.ipynb"
    hand_in(own.parent, own.name, typed := solved(room, "ann"))

    list(release([Student("late"), Student("ANN", "Ann")], SOURCES, room.folder, ["1"]))
    assert nbformat.read(own, 4).cells == typed.cells
    hand_in(folder, "ann.ipynb", solved(room, "ann", bug="<img src=x onerror=alert(1)>"))
    report = mark("1", folder, room.folder)
    assert report.kept.read_text("utf-8") == "my own sums"
    rows = gradebook(room)
    assert list(rows) == ["ann", "late"]
    assert (rows["ann"]["points so far"], rows["ann"]["status"]) == ("18", "1 to mark by hand")
    assert "<img" not in room.notebook_path("autograded", "ann", FIRST).read_text("utf-8")

    hand_in(tmp_path / "later", "ann.pdf", "%PDF")
    assert mark("1", tmp_path / "later", room.folder).kept is None
    assert gradebook(room)["ann"] | {"why it counts": ""} == rows["ann"] | {"why it counts": ""}


def test_a_mended_test_is_used_when_it_is_released_again(tmp_path):
    source, room = (SOURCES / f"{FIRST}.py").read_text("utf-8"), Classroom(tmp_path / "class")
    for version, total in [(source.replace("(*coin), 0.5", "(*coin), 9"), 8), (source, AUTOMATIC)]:
        hand_in(tmp_path / "sources", f"{FIRST}.py", version)
        list(release([Student("ann")], tmp_path / "sources", room.folder))
        if not (tmp_path / "in").exists():
            hand_in(tmp_path / "in", "ann.ipynb", solved(room, "ann"))
        assert mark("1", tmp_path / "in", room.folder).rows[0]["points so far"] == total

    record = json.loads(room.record.read_bytes())
    room.record.write_text(json.dumps(record | {"format_version": 99}), "utf-8")
    with pytest.raises(CourseError, match="Update the course"):
        mark("1", tmp_path / "in", room.folder)


@pytest.mark.parametrize(
    ("students", "downloads", "totals", "held_back"),
    [
        ("canvas", ["canvas_typo/on_time", "canvas_typo/late"], {"20260011": 3}, 1),
        ("plain", ["moodle_typo"], {}, 1),
        ("short_ids", ["short_ids"], {"2": 3}, 0),
        ("plain", ["blackboard_attempts"], {"20260011": 3}, 0),
        ("canvas", ["canvas_no_id"], {"20260013": 3}, 0),
    ],
)
def test_the_platforms_downloads(tmp_path, students, downloads, totals, held_back):
    cases = ROOT / "tests/delivery/teaching/downloads"
    list(release(read_class_list(cases / f"class_{students}.csv"), SOURCES, tmp_path, ["1"]))
    for download in downloads:
        rows = mark("1", cases / f"marks_{download}", tmp_path).rows
    assert {row["id"]: row["total"] for row in rows if "total" in row} == totals
    assert [row["notes"][:9] for row in rows if "id" not in row] == ["Held back"] * held_back


@pytest.mark.parametrize("spare", sorted(SOURCES.glob("spare/*.py")), ids=lambda path: path.stem)
def test_a_class_that_began_with_a_spare_assignment_keeps_it(spare, tmp_path):
    students = [Student("7", "Ada")]
    list(release(students, spare.parent, tmp_path / "class", [spare.stem]))
    list(release(students, SOURCES, tmp_path / "class", [spare.stem[0]]))
    room = Classroom(tmp_path / "class")
    assert [path.name for path in room.folder.glob("handouts/*")] == [spare.stem]
    hand_in(tmp_path / "in", "7.ipynb", solved(room, "7", spare.stem))
    mark(spare.stem, tmp_path / "in", room.folder)
    assert gradebook(room, spare.stem)["7"]["points so far"] == str(AUTOMATIC)
