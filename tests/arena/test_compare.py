"""`course compare` from outside: its verdicts, its folder, and methods that misbehave."""

import csv
import json
import re
import shutil
from contextlib import nullcontext

import pytest
from support.commands import contents

from course.arena import Entry, compare, load_comparison, verdict
from course.arena.comparison.results import Setup, measure_run
from course.cli import main
from course.credit.episode_level.grpo import GRPO
from course.credit.rredcot import RREDCoT
from course.errors import CourseError
from course.experiments.runs import Run
from course.training.config import make_config

NASTY_NAME, NEGATED = "<b id=x>bold</b>", "=cmd|<b id=x>$\\oops$</b>"
TASK = {"task_options": {"forks": 6, "slip": 0.03}, "prompts": 2, "group_size": 4, "steps": 40}
TASK["target"] = 0.6
FLAGS = ["--task=fork_chain", "--task-option=slip=0.03", "--task-option=forks=6", "--steps=40"]
FLAGS += ["--target=0.6"]
FLAGS += ["--prompts=2", "--group-size=4", "--seeds=6", "--tuning-seeds=2", "--workers=1"]
METHODS = ["grpo", "oracle", Entry(NEGATED, "negated"), Entry(NASTY_NAME, RREDCoT)]


def race(methods, out, **options):
    sizes = {"seeds": 6, "tuning_seeds": 2, "workers": 1, "progress": False}
    return compare(methods, "fork_chain", out, **TASK | sizes | options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    race(METHODS, out := tmp_path_factory.mktemp("comparison") / "l'été", workers=2)
    return out


def test_the_oracle_beats_grpo_which_beats_negated_credit(folder):
    found = load_comparison(folder)
    assert found.lead("oracle", "grpo").low > 0 < found.lead("grpo", NEGATED).low
    assert (found.ranking()[0], found.ranking()[-1]) == ("oracle", NEGATED)
    assert "For the same episodes, oracle learned faster than" in verdict(found)[0]


def test_a_rate_is_chosen_inside_its_grid_and_on_other_seeds(folder):
    method = load_comparison(folder).methods["grpo"]
    tried = {run.rate for run in method.tuning}
    assert {method.rate / 2, method.rate * 2} <= tried and method.rate > 0.2  # It began at 0.1.
    assert {run.seed for run in method.runs}.isdisjoint(run.seed for run in method.tuning)


def test_a_method_that_does_not_apply_is_reported(folder):
    [line] = [line for line in verdict(load_comparison(folder)) if NASTY_NAME in line]
    assert "does not apply: RREDCoT needs a reference" in line


def test_the_report_needs_no_other_file_and_names_stay_text(folder):
    page = (folder / "report.html").read_text("utf-8")
    assert "<b id=x>" not in page and "&lt;b id=x&gt;" in page
    assert page.index("learned faster") < page.index("<img") < page.index("<table")
    assert {source[:5] for source in re.findall(r'(?:src|href)="([^"]*)"', page)} == {"data:"}
    for name in ("results.csv", "curves.csv"):
        rows = list(csv.DictReader((folder / name).read_text("utf-8").splitlines()))
        assert "'" + NEGATED in {row["method"] for row in rows}
    reported = {r["seed"] for r in rows if (r["method"], r["stage"]) == ("grpo", "reported")}
    assert reported == set("012345")


def test_a_kill_loses_only_the_runs_in_progress(folder, tmp_path):
    out = shutil.copytree(folder, tmp_path / "stopped")
    lines = (out / "runs.jsonl").read_text().splitlines()
    (out / "runs.jsonl").write_text("\n".join(lines[:-5]) + "\n" + lines[-5][:30])
    assert race(METHODS, out).methods == load_comparison(folder).methods
    assert len((out / "runs.jsonl").read_text().splitlines()) == len(lines) + 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["grop", "grpo"], "Did you mean 'grpo'?"),
        (["grpo"], "from 2 to 64 methods"),
        (["grpo", "rloo", "--seeds=2"], "seeds must be a whole number from 3 to 1000"),
        (["grpo", "rloo", "--task=chess"], "Unknown task 'chess'"),
        (["grpo", "absent.py:Mine"], "is not a Python file"),
        (["grpo", "rloo", "--target=2"], "target must be"),
        (["grpo", "rloo", "--learning-rate=0"], "first learning rate must be"),
        (["grpo", "rloo", "--task-option=forks=1", "--target=0.1"], "Success is already"),
        (["grpo", "vineppo,rolouts=3"], "Did you mean 'rollouts'?"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(tmp_path, capsys, arguments, message):
    assert main(["compare", *FLAGS, f"--out={tmp_path}/out", *arguments]) == 2
    errors = capsys.readouterr().err
    assert message in errors and errors.count("\n") == 1 and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--steps=41"], "its steps is 40, not 41"),
        (["--task-option=slip=0.1"], "its task option slip is 0.03, not 0.1"),
        (["--first-seed=6"], "its first seed is 0, not 6"),
        (["--seeds=5"], "it has 6 seeds, not 5"),
        ([], "it also has =cmd"),
    ],
)
def test_a_folder_with_another_comparison_is_left_untouched(folder, capsys, arguments, message):
    before = contents(folder)
    assert main(["compare", "grpo", "oracle", *FLAGS, *arguments, f"--out={folder}"]) == 2
    assert message in capsys.readouterr().err and contents(folder) == before


def test_a_folder_in_other_use_or_of_a_later_format_is_refused(folder, tmp_path, capsys):
    (tmp_path / "thesis.tex").touch()
    assert main(["compare", "grpo", "oracle", *FLAGS, f"--out={tmp_path}"]) == 2
    assert "holds other files" in capsys.readouterr().err
    later = json.loads((folder / "comparison.json").read_bytes()) | {"format_version": 99}
    (tmp_path / "comparison.json").write_text(json.dumps(later))
    assert main(["compare", "grpo", "oracle", *FLAGS, f"--out={tmp_path}"]) == 2
    assert "Update the course" in capsys.readouterr().err


def test_two_methods_may_not_share_a_name():
    with pytest.raises(CourseError, match="Two different methods are named 'grpo'"):
        race(["grpo", Entry("grpo", "rloo")], None)


def one_run(method):
    setup = Setup(make_config("grpo", "fork_chain", steps=20), target=0.8)
    return Run(0, measure_run(setup, 1.0, 0, method(), nullcontext))


def test_a_run_that_diverges_has_collapsed_and_its_method_goes_on():
    class Huge(GRPO):
        def credit(self, episodes, context):
            return super().credit(episodes, context) * 1e36

    assert one_run(Huge).collapsed and not one_run(GRPO).collapsed


def test_what_a_method_learns_after_its_budget_does_not_count():
    class Greedy(GRPO):
        def collect(self, context):
            return context.sample(200)

    start, end = one_run(Greedy).success
    assert start == end


FAULTY = """import os
from course.credit import GRPO

class Late(GRPO):
    def credit(self, episodes, context):
        return super().credit(episodes, context) * (1 / (3 - context.step))

class Crashes(GRPO):
    def credit(self, episodes, context):
        os._exit(3)
"""


@pytest.mark.slow
def test_methods_that_raise_or_crash_are_reported_and_the_others_finish(tmp_path, capsys):
    (tmp_path / "bad.py").write_text(FAULTY)
    methods = [f"{tmp_path}/bad.py:Late", "grpo", "grpo", f"{tmp_path}/bad.py:Crashes"]
    methods.append("sp3o,anchors=[0.3,0.6],critic_warmup=0")
    assert main(["compare", *methods, *FLAGS, f"--out={tmp_path}/out"]) == 1
    printed, found = capsys.readouterr().out, load_comparison(tmp_path / "out")
    assert "bad.py:Late failed: It raised ZeroDivisionError" in printed and "line 6" in printed
    assert "bad.py:Crashes failed" in printed
    assert found.finished == ["grpo", "grpo (2)", "sp3o, anchors=[0.3, 0.6], critic_warmup=0"]
    assert found.runs("grpo")[0].success != found.runs("grpo (2)")[0].success
