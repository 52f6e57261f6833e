import shutil

import nbformat
import pytest
from support.commands import ROOT

from course.delivery.authoring.build import build, check, targets
from course.delivery.authoring.execute import execute
from course.delivery.authoring.pages import generated_part
from course.delivery.authoring.rehearsals import write_rehearsals
from course.delivery.authoring.targets import read_notebook
from course.errors import CourseError
from course.plumbing.files import DATA, write_atomically

SOURCE = """# %% [markdown]
# <!-- tour -->
# Why, café?
# ### BEGIN SOLUTION
# Because.
# ### END SOLUTION

# %%
def double(x):
    ### BEGIN SOLUTION
    return 2 * x
    ### END SOLUTION

print(double(21))

# %%
from course.plumbing.files import DATA
size = len((DATA / "tiny-agent/config.json").read_bytes())
display({"text/plain": "<Course map: this is chapter 01>", "text/html": "old"}, raw=True)
"""
SECOND = """# /// chapter
# part = "Odds & ends"
# question = "Why | not?"
# activity = "Nothing"
# lecture_minutes = 5
# all_minutes = 20
# discuss = "Was it *worth* it?"
# ///

# %% [markdown]
# # 02 · Second
# ### Exercise: one (3 minutes)
# ### Exercise: two (4 minutes)
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("built")
    for page in ("solutions/01_demo.py", "docs/contents.md", "teaching/chapters.md"):
        write_atomically(root / page, f"Ours.\n\n{generated_part('')}\n")
    write_source(root, SOURCE)
    assert len(list(build(root))) == 4
    return root


@pytest.fixture
def root(built, tmp_path):
    return shutil.copytree(built, tmp_path / "clone")


def write_source(root, text):
    (root / "solutions/01_demo.py").write_text(text, "utf-8", newline="")


def test_one_source_gives_a_blank_copy_and_an_executed_one(root):
    student, solution = (
        nbformat.read(root / f / "01_demo.ipynb", 4) for f in ("notebooks", "solutions")
    )
    typed = "\n".join(cell.source for cell in student.cells)
    assert "2 * x" not in typed and "Because" not in typed and student.cells[1].outputs == []
    assert "    raise NotImplementedError" in typed
    assert solution.cells[1].outputs[0].text == "42\n" and "Because." in solution.cells[0].source


def test_a_false_claim_is_out_of_sight_and_still_fails_the_tests(root, tmp_path_factory):
    [source] = root.glob("solutions/*.py")
    source.write_text(source.read_text("utf-8") + "\n# %%\nassert 2 + 2 == 5\n", "utf-8")
    assert not any("2 + 2" in target.content().decode() for target in targets(root))
    write_rehearsals(root, folder := tmp_path_factory.mktemp("rehearsals"))
    with pytest.raises(CourseError, match="AssertionError"):
        execute(read_notebook(folder / "solved" / f"{source.stem}.ipynb"), source.stem)


def test_notebooks_are_rewritten_only_when_needed(root):
    write_source(root, "\ufeff" + SOURCE.replace("\n", "\r\n"))
    assert list(build(root)) == list(build(root, rerun=True)) == []
    write_source(root, SOURCE.replace("2 * x", "x + x"))
    with pytest.raises(CourseError, match="01_demo.ipynb is stale"):
        check(root)
    assert list(build(root)) == [root / "solutions/01_demo.ipynb"]
    check(root)


def test_a_change_to_the_prose_alone_runs_nothing(root, monkeypatch):
    monkeypatch.setattr("course.delivery.authoring.solutions.execute", None)
    write_source(root, SOURCE.replace("café", "tea"))
    assert len(list(build(root))) == 2
    prose, code, *_ = nbformat.read(root / "solutions/01_demo.ipynb", 4).cells
    assert "tea" in prose.source and code.outputs[0].text == "42\n"


def test_a_new_chapter_appears_in_every_list_and_map(root, monkeypatch):
    (root / "solutions/02_second.py").write_text(SECOND, "utf-8")
    list(build(root, ["02"]))
    with pytest.raises(CourseError, match="solutions/01_demo.ipynb is stale"):
        check(root)
    monkeypatch.setattr("course.delivery.authoring.solutions.execute", None)
    list(build(root))
    check(root)
    for name, expected in {
        "docs/contents.md": "| [02 Second](../solutions/02_second.ipynb) | Nothing |",
        "teaching/chapters.md": "exercises 7, in all 20.*\n\n- **Discuss.** Was it *worth* it?",
        "notebooks/01_demo.ipynb": r"| [02 Second](02_second.ipynb) | Why \\| not? |",
        "solutions/01_demo.ipynb": "<i>Odds &amp; ends</i><br>02 Second",
    }.items():
        assert expected in (root / name).read_text("utf-8")
    assert "lecture_minutes" not in (root / "notebooks/02_second.ipynb").read_text("utf-8")


def test_an_old_map_alone_makes_a_solution_stale(root):
    path = root / "solutions/01_demo.ipynb"
    path.write_text(path.read_text("utf-8").replace("01 demo", "01 old"), "utf-8")
    with pytest.raises(CourseError, match="solutions/01_demo.ipynb is stale"):
        check(root)


def test_a_change_to_the_data_that_it_read_makes_a_solution_run_again(root, monkeypatch):
    shutil.copytree(DATA / "tiny-agent", root / "tiny-agent")
    (root / "tiny-agent/model.safetensors").write_text("other weights", "utf-8")
    monkeypatch.setattr("course.delivery.authoring.data_reads.DATA", root)
    with pytest.raises(CourseError, match="solutions/01_demo.ipynb is stale"):
        check(root)
    assert list(build(root)) == [root / "solutions/01_demo.ipynb"]
    check(root)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"Nothing"', "Nothing", "header of 02_second.py as TOML"),
        ("activity", "activty", "Did you mean 'activity'"),
        ("= 20", '= "20"', "all_minutes .* must be a whole number"),
        ('"Odds & ends"', "3", "part .* must be text in quotes"),
        ("# ///\n\n", "\n", "must end with the line"),
    ],
)
def test_a_slip_in_a_header_is_named(root, old, new, message):
    (root / "solutions/02_second.py").write_text(SECOND.replace(old, new), "utf-8")
    with pytest.raises(CourseError, match=message):
        check(root)


def test_an_edit_to_a_generated_list_is_never_overwritten(root):
    page = root / "docs/contents.md"
    page.write_text(edited := page.read_text("utf-8").replace("What you do", "Mine"), "utf-8")
    with pytest.raises(CourseError, match="because of edits: docs/contents.md"):
        list(build(root))
    assert page.read_text("utf-8") == edited


@pytest.mark.parametrize(
    ("folder", "old", "new"),
    [
        ("notebooks", "raise NotImplementedError", "return x"),
        ("solutions", "Because.", "My notes"),
        ("notebooks", "{", "<<<<<<< HEAD"),
    ],
)
def test_an_edited_notebook_is_never_overwritten(root, folder, old, new):
    path = root / folder / "01_demo.ipynb"
    edited = path.read_text("utf-8").replace(old, new)
    path.write_text(edited, "utf-8")
    write_source(root, SOURCE.replace("21", "22"))
    with pytest.raises(CourseError, match="Not overwritten"):
        list(build(root))
    assert path.read_text("utf-8") == edited


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (SOURCE.replace("    ### END SOLUTION", ""), "unpaired"),
        (SOURCE + "assert False\n", "failed"),
        (SOURCE + "print(*['x' * 99] * 11_000, sep=chr(10))\n", "exceed 1 MB"),
    ],
    ids=["markers", "error", "size"],
)
def test_a_faulty_source_keeps_the_last_good_solution(root, source, message):
    before = (root / "solutions/01_demo.ipynb").read_bytes()
    write_source(root, source)
    with pytest.raises(CourseError, match=message):
        list(build(root))
    assert (root / "solutions/01_demo.ipynb").read_bytes() == before


@pytest.mark.parametrize("path", sorted(ROOT.glob("solutions/*.ipynb")), ids=lambda path: path.stem)
def test_shipped_solutions_are_small_valid_and_clean(path):
    nbformat.validate(nbformat.read(path, 4))
    text = path.read_text("utf-8")
    assert path.stat().st_size < 1_000_000
    assert '"recording":' in text or '"lens":' in text or "_lab_" in path.stem
    for unwanted in ("jupyter.widget", '"stderr"', "site-packages", 'alt=\\"\\"'):
        assert unwanted not in text
