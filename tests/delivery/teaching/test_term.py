"""What changes during a term: the points, the tests and the class list. And the grades go back."""

import csv
import re
import zipfile
from pathlib import Path

import pytest

pytest.importorskip("nbgrader")
pytestmark = pytest.mark.slow

from small_class import ADA, BRAM, CLEO, NAME, SOURCES, STUDENTS, WRONG, SmallClass, row_of, totals

from course.cli import main
from course.delivery.teaching.release import release
from course.delivery.teaching.roster import Student, read_class_list
from course.errors import CourseError


def release_with(room, old, new):
    sources = room.folder.with_name("sources")
    sources.mkdir(exist_ok=True)
    source = (SOURCES / f"{NAME}.py").read_text("utf-8")
    assert old in source
    (sources / f"{NAME}.py").write_text(source.replace(old, new), "utf-8")
    list(release(STUDENTS, sources, room.folder))


def test_new_points_give_a_new_total_and_a_hand_mark_is_asked_for_again(room):
    room.drop({"a.ipynb": room.notebook(ADA), "b.ipynb": room.notebook(BRAM, why="It just does.")})
    room.by_hand(BRAM, "why", 2)
    release_with(room, "points=3", "points=4")
    assert [(row["total"], row["out_of"]) for row in room.mark()[:2]] == [(4, 7), (6, 7)]
    release_with(room, "points=2", "points=1")
    for _ in range(2):
        bram = row_of(room.mark(), BRAM)
        assert bram["why"] is None and "total" not in bram
    release_with(room, "points=2", "points=2")
    assert row_of(room.mark(), BRAM)["total"] == 5


def test_part_marks_for_a_failed_test_do_not_outlive_its_repair(room):
    release_with(room, "double(2) == 4", "double(2) == 5")
    room.drop({"a.ipynb": room.notebook(ADA)})
    room.by_hand(ADA, "double_tests", 1)
    assert row_of(room.mark(), ADA)["total"] == 1
    assert row_of(room.released().mark(), ADA)["status"] == "1 to mark by hand"
    room.by_hand(ADA, "double_tests", None)  # Formgrader's button Resolve.
    assert row_of(room.mark(), ADA)["total"] == 3


def test_a_student_who_drops_leaves_the_gradebook_and_may_come_back(room):
    room.drop({"b.ipynb": room.notebook(BRAM, why="It just does.")})
    room.by_hand(BRAM, "why", 2)
    assert "102 is not on this list" in next(release(STUDENTS[::2], SOURCES, room.folder))
    list(release(STUDENTS[::2], SOURCES, room.folder))
    assert [row["id"] for row in room.mark()] == [ADA, CLEO] and len(room.attempts()) == 1
    list(release([Student("104", "Dov Reed")], SOURCES, room.folder))  # It only adds.
    assert [row["id"] for row in room.mark()] == [ADA, CLEO, "104"]
    assert row_of(room.released().mark(), BRAM)["total"] == 5


def test_a_corrected_id_keeps_its_work_its_numbers_and_its_marks(room):
    only_for_three_digits = "def double(x):\n    return {2: 4, 10: 20}[x]"
    room.drop({"b.ipynb": room.notebook(BRAM, only_for_three_digits, why="It just does.")})
    room.by_hand(BRAM, "why", 2)
    corrected = [STUDENTS[0], Student("1020", "Bram Oakes", ("5102",)), STUDENTS[2]]
    for _ in range(2):
        list(release(corrected, SOURCES, room.folder))
        rows = room.mark()
        assert [row["id"] for row in rows] == [ADA, "1020", CLEO] and rows[1]["total"] == 5
    assert not room.feedback_path(BRAM, NAME).exists()


def test_the_wrong_download_is_refused_and_changes_nothing(room):
    other = room.notebook(BRAM)
    other.metadata.assignment = "2_groups"
    with pytest.raises(CourseError, match="no notebook of 9_sums.*2_groups"):
        room.drop({"102.ipynb": other})
    for folder in (room.folder.parent, room.folder / "handouts"):
        with pytest.raises(CourseError, match="class's folder"):
            room.mark(folder)
    assert totals(room.mark()) == {} and room.attempts() == []
    rows = room.drop({"102.ipynb": other, "101.ipynb": room.notebook(ADA)})
    assert totals(rows) == {ADA: 3} and "another assignment" in rows[0]["notes"]


def test_a_late_file_is_said_to_be_late(room):
    room.drop({"quillada_5101_900_a.ipynb": room.notebook(ADA)})
    ada = row_of(room.drop({"quillada_LATE_5101_901_a.ipynb": room.notebook(ADA, WRONG)}), ADA)
    assert ada["late"] == "yes" and "Another was on time" in ada["why it counts"]
    assert sorted(row["late"] for row in room.attempts()) == ["", "yes"]


@pytest.mark.parametrize("kept", [None, 0, 20_000])
def test_a_lost_database_gets_one_message_whose_advice_works(room, capsys, kept):
    room.drop({"a.ipynb": room.notebook(ADA)})
    database = room.folder / "gradebook.db"
    database.unlink() if kept is None else database.write_bytes(database.read_bytes()[:kept])
    assert main(["mark", "9", "--out", str(room.folder)]) == 2
    assert "restore it from a copy" in capsys.readouterr().err
    database.unlink(missing_ok=True)
    assert totals(room.released().mark()) == {ADA: 3}
    assert list(room.folder.glob(f"gradebooks/saved/{NAME}_2*"))


def test_a_class_of_format_2_opens_whole_with_its_hand_marks(tmp_path, fresh):
    zipfile.ZipFile(Path(__file__).with_name("class_of_format_2.zip")).extractall(tmp_path)
    room = SmallClass(tmp_path / "class")
    for stray, ada, bram, cleo in (room.mark(), room.released().mark()):
        assert (ada["total"], bram["total"], bram["double_tests"]) == (4.5, 4, 1)
        assert "why: Good." in bram["feedback"] and cleo["status"] == "no submission"
        assert stray["file"] == "stray.ipynb"
    [first] = [row["attempt key"] for row in room.attempts() if "_900_" in row["file"]]
    assert row_of(room.mark(choose=[first]), ADA)["total"] == 0.5


# Each importer's rules, as a function from a file's rows to the grades that it would enter.
PEOPLE = [("Ada", "Quill"), ("Bram", "Oakes"), ("Cléo", "Marsh"), ("Dov", "Reed"), ("Eve", "Lam")]


def into_canvas(header, *rows):
    """After lib/gradebook_importer.rb."""
    assert len(header) > 3 and "Student" in header[0] and "ID" in header[1]
    assert header[2:5] == ["SIS User ID", "SIS Login ID", "Section"] and len(header) == 6
    assert "Points Possible" in rows[0][0] and rows[0][5] == "6"
    return {int(row[1]) - 5101 if row[1] else int(row[2]) - 101: row[5] for row in rows[1:]}


def into_moodle(header, *rows):
    """After grade/import/csv/classes/load_data.php, which stops at a user that it does not know."""
    users = {"ID number": "10{}", "Email address": "u{}@example.edu"}[header[0]]
    known = {users.format(n + 1): n for n in range(len(PEOPLE))}
    return {known[row[0]]: row[-1] for row in rows}


def into_blackboard(header, *rows):
    """After its help: a row is known by its username."""
    return {int(row[header.index("Username")][-1]) - 1: row[-1] for row in rows}


LISTS = {
    "canvas": (
        "Student,ID,SIS User ID,SIS Login ID,Section,9_sums (881)\n    Points Possible,,,,,6\n",
        '"{last}, {first}",510{n},10{n},u{n},RL,',
        "9_sums (881)",
    ),
    "moodle": (
        '"First name","Last name","ID number",Institution,"Email address"\n',
        "{first},{last},10{n},,u{n}@example.edu",
        NAME,
    ),
    "blackboard": (
        "Last Name,First Name,Username,Student ID,9_sums [Total Pts: 6 Score] |4242\n",
        "{last},{first},user{n},10{n},",
        "9_sums [Total Pts: 6 Score] |4242",
    ),
    "own": ("id,name\n", "10{n},{first} {last}", NAME),
}
IMPORTERS = {"canvas": into_canvas, "moodle": into_moodle, "blackboard": into_blackboard}


@pytest.mark.parametrize("source", LISTS)
def test_each_platform_imports_the_final_grades_and_no_other(tmp_path, fresh, source):
    head, line, heading = LISTS[source]
    lines = [line.format(first=a, last=b, n=n) for n, (a, b) in enumerate(PEOPLE, start=1)]
    (tmp_path / "list.csv").write_text(head + "\n".join(lines), "utf-8")
    room = SmallClass(tmp_path / "class")
    list(release(read_class_list(tmp_path / "list.csv"), SOURCES, room.folder))
    files = {"101.ipynb": room.notebook(ADA), "102.ipynb": room.notebook(BRAM, why="It just does.")}
    files |= {"103.ipynb": room.notebook(CLEO), "104.ipynb": room.notebook(CLEO, WRONG)}
    room.drop(files | {"105.ipynb": room.notebook("105", WRONG), "x.ipynb": room.notebook("9")})

    paths = {p: room.folder / f"gradebooks/{NAME}_{p}.csv" for p in IMPORTERS}
    written = {platform: path for platform, path in paths.items() if path.exists()}
    assert list(written) == ([*IMPORTERS] if source == "own" else [source])
    for platform, path in written.items():
        text = path.read_text("utf-8-sig")
        table = list(csv.reader(text.splitlines()))
        assert table[0][-1] == heading and len(set(map(len, table))) == 1
        # Bram's answer waits, and a file that is held back may be Cléo's or Dov's.
        assert IMPORTERS[platform](*table) == {0: "3", 1: "", 2: "", 3: "", 4: "0"}
        assert platform != "blackboard" or re.fullmatch(r'("[^"]*",?\n?)+', text)
