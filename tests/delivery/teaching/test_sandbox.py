"""A submission gets nothing from the lecturer's machine, and leaves nothing on it.

Each probe also runs with the sandbox off, where it must succeed. So none can pass by being broken.
"""

import socket
import sysconfig
import uuid
from pathlib import Path

import nbformat
import pytest

pytest.importorskip("nbgrader")
pytestmark = pytest.mark.slow

from small_class import ADA, NAME, RIGHT, SOURCES, SmallClass, row_of

from course.cli import main
from course.delivery.cells.runner import Cell, Limits, run_cells
from course.delivery.teaching import marking
from course.delivery.teaching.hints import hint_for

SECRET = "only-for-the-lecturer"
BOTH = pytest.mark.parametrize("sandbox", [True, False], ids=["sandbox", "no sandbox"])


def run(sandbox, *sources):
    return run_cells([Cell("own", source) for source in sources], Limits(sandbox=sandbox))


@BOTH
def test_a_submission_reads_no_file_variable_or_server(tmp_path, monkeypatch, sandbox):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/notes").write_text(SECRET)
    (tmp_path / "answers").write_text(SECRET)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LECTURERS_KEY", SECRET)
    with socket.create_server(("127.0.0.1", 0)) as server:
        probes = [
            f"print(open({str(tmp_path / 'answers')!r}).read())",
            "import pathlib; print((pathlib.Path.home() / 'notes').read_text())",
            "import os; print(os.environ['LECTURERS_KEY'])",
            f"open({str(SOURCES / f'{NAME}.py')!r}).read()",
            f"import socket; socket.create_connection({server.getsockname()})",
        ]
        found = run(sandbox, *probes)
    assert [bool(result.failure) for result in found] == [sandbox] * len(probes)
    assert sum(SECRET in result.printed for result in found) == (0 if sandbox else 3)


@BOTH
def test_a_submission_writes_only_in_its_own_folder(tmp_path, sandbox):
    in_the_environment = Path(sysconfig.get_path("purelib"), f"probe-{uuid.uuid4().hex}.txt")
    targets = [tmp_path / "planted", in_the_environment]
    try:
        *_, own = run(sandbox, *(f"open({str(t)!r}, 'w').close()" for t in [*targets, "mine"]))
        assert not own.failure and [t.exists() for t in targets] == [not sandbox] * 2
    finally:
        in_the_environment.unlink(missing_ok=True)


@pytest.fixture
def room(tmp_path):
    return SmallClass(tmp_path / "class").released()


def feedback(room):
    return room.feedback_path(ADA, NAME).read_text("utf-8")


@BOTH
def test_feedback_holds_no_model_answer(room, sandbox):
    reads = f"def double(x):\n    raise ValueError(open({str(room.master_path(NAME))!r}).read())"
    room.drop({"a.ipynb": room.notebook(ADA, reads)}, limits=Limits(sandbox=sandbox))
    assert ("By definition" in feedback(room)) != sandbox


def test_feedback_holds_no_hidden_test_and_no_note_for_the_lecturer(room):
    tells = (
        "import sys\ndef double(x):\n    if x == 2:\n        return 4\n"
        "    raise AssertionError(sys._getframe(2).f_locals['source'])"
    )
    rows = room.drop({f"{ADA}.ipynb": room.notebook("a typo", tells)})
    shown = room.notebook_path("autograded", ADA, NAME).read_text("utf-8")
    assert shown.count("MINE + 7") == 2  # The lecturer sees the test, and the error that quotes it.
    assert "a typo" in row_of(rows, ADA)["notes"] and "a typo" not in feedback(room)
    assert "MINE + 7" not in feedback(room) and "A hidden test failed." in feedback(room)


@pytest.mark.parametrize(
    ("failure", "said"),
    [
        ("AssertionError: The shape is (17,), not (2,). Look again.", "Look again."),
        ("AssertionError: Wrong for mean at 12.", "Wrong for mean at 12."),
        ("AssertionError: Wrong for right is 0.731 at 0.731.", "Wrong for … at …."),
        ("TypeError: right = 0.731", "A hidden test ended in TypeError."),
        ("right_0_731_Error: ", "A hidden test failed."),
    ],
)
def test_a_hidden_test_gives_only_its_hint(failure, said):
    test = 'hint = "Look again."\nexpect(f(), 0.731, hint)\nassert g(), f"Wrong for {a} at {b}."'
    assert hint_for(failure, test, "Find the mean.") == said


def test_a_pip_install_is_harmless_and_costs_no_marks(room):
    before = sorted(Path(sysconfig.get_path("purelib")).iterdir())
    rows = room.drop({"a.ipynb": room.notebook(ADA, f"%pip install a-package-of-mine\n{RIGHT}")})
    assert row_of(rows, ADA)["total"] == 3
    assert sorted(Path(sysconfig.get_path("purelib")).iterdir()) == before


def test_a_missing_package_is_named_and_counts_once_it_is_installed(room):
    name = f"probe_{uuid.uuid4().hex}"
    rows = room.drop({"a.ipynb": room.notebook(ADA, f"import {name}\n{RIGHT}")})
    assert row_of(rows, ADA)["total"] == 0 and f"No module named '{name}'" in rows[0]["notes"]
    package = Path(sysconfig.get_path("purelib"), f"{name}.py")
    try:
        package.touch()
        assert row_of(room.mark(), ADA)["total"] == 3
    finally:
        package.unlink()


def test_without_a_sandbox_nothing_runs_until_that_is_asked_for(
    room, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(marking, "why_no_sandbox", lambda: "Install bubblewrap.")
    ran, file = tmp_path / "ran", tmp_path / "a.ipynb"
    notebook = room.notebook(ADA, f"open({str(ran)!r}, 'w').close()\n{RIGHT}")
    nbformat.write(notebook, file)
    command = ["mark", "9", str(file), "--out", str(room.folder)]
    assert main(command) == 2 and not ran.exists()
    assert "add --no-sandbox" in capsys.readouterr().err
    assert main([*command, "--no-sandbox"]) == 0 and ran.exists()
