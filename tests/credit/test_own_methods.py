"""Methods in users' files, through `course train`, and the manual's examples."""

import re

import pytest
from support.arena import graded
from support.commands import ROOT

from course.arena import Entry
from course.cli import main


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


[FROM_PYTHON] = examples("docs/arena.md")
IN_STEPS, LEARNING = examples("tests/format_2/documented_estimators.md")


@pytest.fixture
def train(tmp_path):
    def run(source, *options, steps=2):
        (tmp_path / "mine.py").write_text(source)
        fixed = ["--task=fork_chain", "--eval-problems=4", f"--out={tmp_path}/run"]
        method = f"{tmp_path}/mine.py:RolloutsAndMemory"
        return main(["train", method, *fixed, f"--steps={steps}", *options])

    return run


@pytest.mark.slow
def test_the_manuals_python_runs(capsys):
    exec(FROM_PYTHON, {})
    assert capsys.readouterr().out.count("Score(value=") == 2


@pytest.mark.parametrize("task", ["luck", "chains", "world"])
@pytest.mark.parametrize("source", [IN_STEPS, LEARNING], ids=["in steps", "learning"])
def test_the_manuals_estimators_can_be_graded(tmp_path, monkeypatch, source, task):
    monkeypatch.setattr("course.arena.grading.PRACTICE_BATCHES", 1)
    (tmp_path / "mine.py").write_text(source)
    entry = Entry.of(f"{tmp_path}/mine.py:{re.search(r'class (.+)[(]', source)[1]}")
    outcome = graded(entry, task, "middling", 3)
    if source is LEARNING and task == "world":
        assert outcome["status"] == "does not apply"
    else:
        assert outcome["value"]["sign_step"] > 0.5


def test_resuming_warns_only_of_an_edited_file(train, capsys):
    assert train(LEARNING) == train(LEARNING, steps=3) == 0
    assert "edited" not in capsys.readouterr().err
    assert train(LEARNING.replace("0.9", "0.8"), steps=4) == 0
    assert "has been edited" in capsys.readouterr().err


def test_update_may_return_nothing(train):
    assert train(LEARNING.replace('return {"usual": float(self.usual)}', "pass")) == 0


@pytest.mark.parametrize(
    ("old", "new", "options", "advice"),
    [
        ('{"usual": float(self.usual)}', "0.5", [], "dict of metrics"),
        ('{"usual": self.usual}', '{"usual": [1]}', [], "'usual' is a list"),
        (
            ", **loss_options):",
            "):\n        loss_options = {}",
            ["--method-option=k=1"],
            "rollouts",
        ),
    ],
)
def test_a_slip_in_a_users_method_is_named(train, capsys, old, new, options, advice):
    assert train(LEARNING.replace(old, new), *options) == 2
    assert advice in capsys.readouterr().err
