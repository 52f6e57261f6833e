"""`course init`, `progress`, `update` and `reset`."""

import json
import os
import re
import shutil
import subprocess
import zipfile

import nbformat
import pytest
from nbformat.v4 import new_code_cell
from support.commands import ROOT, course

from course.delivery.authoring.notebooks import BLANK_TEXT, exercise_name, student_copy
from course.delivery.workspaces.merge import carry_over
from course.delivery.workspaces.progress import progress
from course.delivery.workspaces.pulling import pull
from course.delivery.workspaces.workspace import copy_course, reset, update
from course.errors import CourseError

CHAPTER = "notebooks/00_start_here.ipynb"
BLANK = "raise NotImplementedError"
THIRD_EXERCISE = '''# %%
@checked
def group_advantages(values):
    """(rows, time). Return a scalar."""
    ### BEGIN SOLUTION
    return values
    ### END SOLUTION


'''


@pytest.fixture
def material(tmp_path):
    """A course of one chapter, which a test can revise."""
    (tmp_path / "package/solutions").mkdir(parents=True)
    for path in ROOT.glob("solutions/00_*"):
        shutil.copy(path, tmp_path / "package/solutions")
    place = "# %% [markdown]\n# Now question the model"
    revise(tmp_path / "package", place, THIRD_EXERCISE + place)
    return tmp_path / "package"


@pytest.fixture
def work(tmp_path, material):
    list(copy_course(tmp_path / "my work", material))
    return tmp_path / "my work"


def cells(work):
    return nbformat.read(work / CHAPTER, 4).cells


def edit(work, containing, old, new, added_before=None):
    notebook = nbformat.read(work / CHAPTER, 4)
    [place] = [i for i, cell in enumerate(notebook.cells) if containing in cell.source]
    notebook.cells[place].source = notebook.cells[place].source.replace(old, new)
    notebook.cells[place:place] = [new_code_cell(added_before)] if added_before else []
    nbformat.write(notebook, work / CHAPTER)


def revise(material, old, new, name="00_start_here.py"):
    path = material / "solutions" / name
    assert old in path.read_text("utf-8")
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")


def test_init_overwrites_nothing_and_restores_what_is_missing(work, material):
    (work / CHAPTER).write_text("mine", "utf-8")
    (work / "solutions/00_start_here.ipynb").unlink()
    assert list(copy_course(work, material)) == [work / "solutions/00_start_here.ipynb"]
    assert "left alone" in next(update(work, (), material))
    assert (work / CHAPTER).read_text("utf-8") == "mine"


@pytest.mark.parametrize("has_origins", [True, False])
def test_an_update_brings_the_new_text_and_keeps_the_students(work, material, has_origins):
    edit(work, "def expected_reward", BLANK, "return 1", added_before="notes = 1")
    edit(work, "def group_advantages", BLANK, "return 3")
    edit(work, "Write your answer", "Write your answer", "I think so")
    if not has_origins:
        (work / CHAPTER).write_text((work / CHAPTER).read_text("utf-8").replace('"origin"', '"x"'))
    assert list(update(work, (), material)) == []
    before = (work / CHAPTER).read_bytes()
    revise(material, "## A tour of the course", "## Opening\n\n# %% [markdown]\n# ## A new tour")
    revise(material, "(rows, time). Return a scalar.", "(rows, time). Return one number.")

    assert "with your work" in next(update(work, (), material))
    text = "\n".join(cell.source for cell in cells(work))
    in_order = [
        "A new tour",
        "notes = 1",
        "return 1",
        "Return one number",
        "return 3",
        "I think so",
    ]
    assert sorted(in_order, key=text.index) == in_order
    if has_origins:
        assert "A tour of the course" not in text and text.count("def expected_reward") == 1
    nbformat.validate(nbformat.read(work / CHAPTER, 4))
    assert [path.read_bytes() for path in work.glob("notebooks/saved/*")] == [before]
    assert list(update(work, (), material)) == []

    revise(material, "A new tour", "A third tour")
    list(update(work, (), material))
    text = "\n".join(cell.source for cell in cells(work))
    assert all(text.count(part) == 1 for part in [*in_order[1:], "A third tour"])


def test_an_answer_follows_its_exercise_and_work_on_one_that_has_gone_becomes_text(work, material):
    edit(work, "def expected_reward", BLANK, "return 1", added_before="notes = 1")
    edit(work, "def token_logprobs", BLANK, "return 2")
    edit(work, "def group_advantages", BLANK, "return 3", added_before="token_logprobs(1, 2)")
    path = material / "solutions/00_start_here.py"
    parts = path.read_text("utf-8").replace("token_logprobs", "another").split("\n# %%")
    [moving] = [part for part in parts if "def group_advantages" in part]
    parts.remove(moving), parts.insert(2, moving.replace("(values", "(numbers"))
    path.write_text("\n# %%".join(parts), "utf-8")

    list(update(work, (), material))
    exercises = {exercise_name(cell): cell.source for cell in cells(work) if exercise_name(cell)}
    assert list(exercises) == ["group_advantages", "another", "expected_reward"]
    assert re.search(r"\(numbers.*return 3", exercises["group_advantages"], re.DOTALL)
    assert "return 1" in exercises["expected_reward"] and BLANK in exercises["another"]
    gone = [cell for cell in cells(work) if "token_logprobs" in cell.source]
    assert [cell.cell_type for cell in gone] == ["markdown"] * 2 and "return 2" in str(gone)
    [added] = [cell for cell in cells(work) if cell.source == "notes = 1"]
    assert added.metadata.tags == ["raises-exception"]


def test_scratch_code_takes_no_exercises_place_and_a_reworded_question_keeps_its_answer(
    work, material
):
    edit(
        work,
        "def group_advantages",
        BLANK,
        BLANK,
        added_before="def expected_reward(a, b): return 0",
    )
    edit(work, "Write your answer", "Write your answer", "I think so")
    [place] = [n for n, cell in enumerate(cells(work)) if "I think so" in cell.source]
    ending = cells(work)[place - 1].source.splitlines()[-1]
    revise(material, ending, ending + " Be brief.")
    list(update(work, (), material))
    assert [BLANK in cell.source for cell in cells(work) if exercise_name(cell)] == [True] * 3
    assert "Be brief" in cells(work)[place - 1].source and cells(work)[place + 1].source.startswith(
        "*I"
    )


def test_notebooks_edited_in_the_first_release_lose_nothing(tmp_path):
    """Every exercise and question was answered, and each exercise has a cell added above it."""
    zipfile.ZipFile(ROOT / "tests/format_1/edited_notebooks.zip").extractall(tmp_path)
    paths = sorted(tmp_path.glob("notebooks/*.ipynb"))
    written = re.compile(r"my answer to \w+\.|My reason \d+\.|helper_\d+ = \d+")
    before = {path: sorted(written.findall(path.read_text("utf-8"))) for path in paths}
    assert sum(map(len, before.values())) > 200
    for path in paths:  # So that each is merged, even one that has not changed since.
        path.write_text(
            path.read_text("utf-8").replace('"fingerprint": "', '"fingerprint": "0'), "utf-8"
        )
    list(update(tmp_path))
    for path in paths:
        assert sorted(written.findall(path.read_text("utf-8"))) == before[path]
        for cell in nbformat.read(path, 4).cells:
            name = exercise_name(cell)
            had_it = f"my answer to {name}." in before[path]
            found = re.findall(r"my answer to (\w+)", cell.source)
            assert cell.cell_type == "markdown" or found == [name] * had_it
        for cell in nbformat.read(path, 4).cells:  # The chapters' helpers have moved since.
            if cell.cell_type == "code":
                exec("\n".join(re.findall(r"^from course\S* import [\w, ]+$", cell.source, re.M)))


def test_a_kill_during_an_update_loses_nothing(work, material, monkeypatch):
    edit(work, "def expected_reward", BLANK, "return 'mine'")
    revise(material, "A tour of the course", "A new tour")
    for allowed in (0, 1):
        with monkeypatch.context() as patch, pytest.raises(RuntimeError):
            turns, replace = iter(range(allowed)), os.replace
            patch.setattr(os, "replace", lambda *a, t=turns, r=replace: (next(t), r(*a)))
            list(update(work, (), material))
        assert "return 'mine'" in (work / CHAPTER).read_text("utf-8")
    list(update(work, (), material))
    assert all(text in (work / CHAPTER).read_text("utf-8") for text in ("'mine'", "A new tour"))


def test_a_pull_leaves_every_edit_where_it_is(tmp_path):
    def git(folder, *arguments):
        who = ["-c", "user.name=A", "-c", "user.email=a@example.edu"]
        subprocess.run(["git", *who, *arguments], cwd=folder, check=True, capture_output=True)

    def write(folder, **files):
        for name, text in files.items():
            paths = {"notebook": "notebooks/a", "solution": "solutions/a.ipynb"}
            (folder / paths.get(name, name)).write_text(text, "utf-8")

    def follow_the_advice():
        with pytest.raises(CourseError, match="none of your files has changed") as refusal:
            list(pull(theirs))
        for line in re.findall("^  git (.*)", str(refusal.value), re.MULTILINE):
            git(theirs, *line.split())

    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    (ours / "notebooks").mkdir(parents=True)
    (ours / "solutions").mkdir()
    write(ours, notebook="1", library="1", notes="1", solution="1")
    git(ours, "init"), git(ours, "add", "."), git(ours, "commit", "-m", "1")
    git(tmp_path, "clone", "ours", "theirs")
    write(ours, notebook="2", library="2", solution="2"), git(ours, "commit", "-am", "2")
    write(theirs, notebook="mine", notes="mine")
    write(theirs, solution="run by me")
    assert "Your copy is" in next(iter(list(pull(theirs))))
    assert [path.read_text("utf-8") for path in theirs.glob("solutions/saved/*")] == ["run by me"]
    found = [(theirs / name).read_text("utf-8") for name in ("notebooks/a", "notes", "library")]
    assert found == ["mine", "mine", "2"]
    write(ours, notebook="3", notes="3"), git(ours, "commit", "-am", "3")
    git(theirs, "commit", "-am", "my work")
    follow_the_advice()
    assert (theirs / "notes").read_text("utf-8") == "mine"
    follow_the_advice()
    list(pull(theirs))
    assert [(theirs / name).read_text("utf-8") for name in ("notebooks/a", "notes")] == [
        "mine",
        "3",
    ]


def test_notebooks_edited_in_the_second_release_lose_nothing(tmp_path):
    """Every exercise and question was answered. Chapter 02 was only run."""
    zipfile.ZipFile(ROOT / "tests/format_2/edited_notebooks.zip").extractall(tmp_path)
    paths = sorted(tmp_path.glob("notebooks/*.ipynb"))

    def written(*files):
        return sorted(re.findall(r"MINE-[\w-]+", "".join(f.read_text("utf-8") for f in files)))

    before = {path: written(path) for path in paths}
    assert sum(map(len, before.values())) > 100
    list(update(tmp_path))
    for path in paths:
        copies = tmp_path.glob("notebooks/saved/02_*") if path.name.startswith("02") else ()
        assert written(path, *copies) == before[path]


def test_a_chapter_that_was_only_run_is_kept_when_it_is_replaced(work, material):
    notebook = nbformat.read(work / CHAPTER, 4)
    code = next(cell for cell in notebook.cells if cell.cell_type == "code")
    code.outputs = [nbformat.v4.new_output("stream", name="stdout", text="an hour of training")]
    nbformat.write(notebook, work / CHAPTER)
    revise(material, "Start here", "Begin here")
    assert "The copy that you ran" in next(update(work, (), material))
    [kept] = work.glob("notebooks/saved/*")
    assert "an hour of training" in kept.read_text("utf-8")


@pytest.mark.parametrize(
    ("reworded", "notice"),
    [
        ("Why is the reward not then given only at the very end?", "reworded"),
        ("What?", "no longer"),
    ],
)
def test_a_written_answer_keeps_the_question_that_it_answered(reworded, notice):
    def chapter(question):
        asked = [nbformat.v4.new_markdown_cell(text) for text in (question, BLANK_TEXT)]
        return student_copy(nbformat.v4.new_notebook(cells=asked))

    old = chapter(question := "Why is the reward then given only at the very end?")
    old.cells[1].source = "Because of the verifier."
    texts = [cell.source for cell in carry_over(old, chapter(reworded)).cells]
    assert notice in texts[-2] and question in texts[-2] and texts[-1].endswith("the verifier.")


def test_an_update_keeps_a_copy_of_an_edited_solution(work, material):
    (work / "solutions/00_start_here.ipynb").write_text("my notes", "utf-8")
    assert list(update(work, (), material)) == []
    revise(material, "Start here", "Begin here", "00_start_here.ipynb")
    list(update(work, (), material))
    assert "Begin here" in (work / "solutions/00_start_here.ipynb").read_text("utf-8")
    assert [path.read_text("utf-8") for path in work.glob("solutions/saved/*")] == ["my notes"]


def test_each_reset_keeps_its_own_copy(work, material):
    fresh = (work / CHAPTER).read_bytes()
    for attempt in ("return 1", "return 2"):
        edit(work, "def expected_reward", BLANK, attempt)
        assert "Your work is in" in next(reset(work, ["0"], material))
        assert (work / CHAPTER).read_bytes() == fresh
    first, second = (path.read_text("utf-8") for path in sorted(work.glob("notebooks/saved/*")))
    assert "return 1" in first and "return 2" in second


def test_progress_judges_the_saved_code_and_survives_a_loop(work):
    assert {standing.status for standing in progress(work, ["00"])} == {"blank"}
    edit(work, "def expected_reward", BLANK, "while True: pass")
    helper = "%matplotlib inline\nONE = 1\ndef table(x): return ONE * x.log_softmax(1)"
    answer = "return table(logits).gather(1, tokens[:, None])[:, 0]"
    edit(work, "def token_logprobs", BLANK, answer, added_before=helper)
    right, looping = progress(work, ["00"], seconds=3)
    assert (right.status, looping.status) == ("correct", "wrong")
    assert "stopped after 3 seconds" in looping.message


@pytest.mark.weekly
def test_every_solution_passes_and_a_damaged_notebook_is_named(tmp_path):
    assert course("init", tmp_path).returncode == 0
    shutil.copytree(tmp_path / "solutions", tmp_path / "notebooks", dirs_exist_ok=True)
    (tmp_path / CHAPTER).write_text("{", "utf-8")
    rows = json.loads(course("progress", "--json", cwd=tmp_path / "notebooks").stdout)
    assert len(rows) > 50 and all("cannot be read" in row["message"] for row in rows[:2])
    assert [row for row in rows[2:] if row["status"] != "correct"] == []
