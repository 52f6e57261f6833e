"""The arena from outside: its controls, its folder, and estimators that misbehave."""

import csv
import html
import json
import re
import shutil
import textwrap
import zipfile
from dataclasses import replace

import pytest
import torch
from support.arena import graded
from support.commands import ROOT, course

from course.arena import Entry, load_results, report as answer, run_arena
from course.arena.report import write_report
from course.cli import main
from course.credit.episode_level.grpo import GRPO, RLOO
from course.credit.method import Method
from course.errors import CourseError
from course.training.runs import load_run

QUALITY = ("sign", "rank", "own_sign", "own_rank", "decisive", "cosine", "bias", "variance")
NASTY_NAME = "=cmd|<b id=x>$\\oops$</b>"
HEADER = "import os, time, torch\nfrom course.credit import GRPO, Method\n"


class Louder(RLOO):
    def credit(self, episodes, context):
        return 10 * super().credit(episodes, context)


def rows_of(folder):
    with (folder / "results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def estimator_file(path, **bodies):
    classes = (
        f"class {name}(Method):\n    def credit(self, episodes, context):\n"
        + textwrap.indent(body, " " * 8)
        for name, body in bodies.items()
    )
    path.write_text(HEADER + "\n".join(classes) + "\n")
    return [f"{path}:{name}" for name in bodies]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("arena")
    entries = ["random", "negated", "rloo", "rredcot", Entry(NASTY_NAME, Louder)]
    run_arena(entries, out, tasks="luck", workers=2, progress=False)
    return out


@pytest.fixture(scope="module")
def scores(folder):
    results = load_results(folder)
    return {name: results.scores(name, "luck") for name in results.entries}


def covers(score, value):
    return score.low - 1e-4 <= value <= score.high + 1e-4


def test_the_oracle_is_perfect_but_noisy(scores):
    oracle = scores["oracle"]
    assert [oracle[name].value for name in ("sign", "rank", "decisive")] == pytest.approx([1] * 3)
    assert covers(oracle["bias"], 0) and oracle["variance"].low > 0.1


def test_random_credit_is_at_chance(scores):
    random = scores["random"]
    assert covers(random["sign"], 0.5) and covers(random["rank"], 0)
    assert covers(random["decisive"], 1 / 12) and "expected_cosine" not in random


def test_negated_credit_points_backwards(scores):
    assert scores["negated"]["expected_cosine"].value == pytest.approx(-1, abs=0.02)
    assert scores["negated"]["sign"].value == 0


def test_rloo_is_unbiased_and_noisier_than_the_oracle(scores):
    assert covers(scores["rloo"]["bias"], 0)
    assert scores["rloo"]["variance"].low > scores["oracle"]["variance"].high


@pytest.mark.parametrize("name", [*QUALITY, "success"])
def test_scale_changes_no_score(scores, name):
    assert scores[NASTY_NAME][name] == pytest.approx(scores["rloo"][name], abs=2e-3)


def test_a_method_that_does_not_apply_says_why(folder):
    [row] = [row for row in rows_of(folder) if row["estimator"] == "rredcot"]
    assert row["status"] == "does not apply" and "reference" in row["reason"] and not row["sign"]
    assert "rredcot: does not apply" in (folder / "report.html").read_text("utf-8")


def test_names_stay_text_and_the_report_needs_no_other_file(folder):
    page = (folder / "report.html").read_text("utf-8")
    assert "<b id=x>" not in page and "&lt;b id=x&gt;" in page
    assert {source[:5] for source in re.findall(r'(?:src|href)="([^"]*)"', page)} == {"data:"}
    assert "'" + NASTY_NAME in {row["estimator"] for row in rows_of(folder)}


def test_results_do_not_depend_on_the_workers_or_on_an_interruption(folder, tmp_path):
    lines = (folder / "trials.jsonl").read_text().splitlines()
    (tmp_path / "trials.jsonl").write_text("\n".join(lines[:12]) + "\n" + lines[12][:30])
    again = run_arena(["rloo", "random"], tmp_path, tasks="luck", workers=1, progress=False)
    assert again.entries == {name: load_results(folder).entries[name] for name in again.entries}
    saved = (tmp_path / "trials.jsonl").read_text().splitlines()
    keys = [line.split('"')[1] for line in saved if line.endswith("}")]
    assert len(keys) == len(set(keys)), "A saved trial was run again."


@pytest.mark.weekly
def test_bad_estimators_get_failed_rows_and_the_rest_survive(tmp_path, capsys):
    names = estimator_file(
        tmp_path / "bad.py",
        Raises="raise ValueError('<i>no</i>')",
        Hangs="time.sleep(600)",
        Crashes="os._exit(3)",
        Good="print('noise'); return episodes.broadcast(episodes.per_episode(episodes.returns))",
    )
    (tmp_path / "typo.py").write_text("def (")
    flags = [f"--estimator={name}" for name in [*names, f"{tmp_path}/typo.py:Any"]]
    assert main(["arena", *flags, f"--out={tmp_path}/out", "--task=short", "--timeout=3"]) == 1
    rows = {r["estimator"]: r for r in rows_of(tmp_path / "out") if r["policy"] == "all"}
    assert {name: row["status"] for name, row in rows.items() if row["sign"]} == dict.fromkeys(
        ["grpo", "oracle", "vineppo", "bad.py:Good"], "ok"
    )
    for name, cause in {
        "bad.py:Raises": "ValueError: <i>no</i> (bad.py, line 5)",
        "bad.py:Hangs": "within 3 s (bad.py, line 8)",
        "bad.py:Crashes": "code 3",
        "typo.py:Any": "SyntaxError",
    }.items():
        assert rows[name]["status"] == "failed" and cause in rows[name]["reason"]
    assert "<i>no" not in (tmp_path / "out/report.html").read_text("utf-8")
    assert "bad.py:Raises: failed" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("task", "body", "cause"),
    [
        ("short", "return episodes.logprobs * torch.nan", "is nan"),
        ("short", "return episodes.rewards", "shape"),
        ("short", "return None", "None"),
        ("short", "episodes.rewards.add_(1); return episodes.logprobs", "changed `episodes.rew"),
        ("short", "context.policy.logits.data += 1; return episodes.logprobs", "weights"),
        ("short", "context.cost.episodes = 0; return episodes.logprobs", "lowered"),
        ("short", "return context.truth(episodes).advantages", "true advantage"),
        ("short", "return context.task.transitions", "`transitions`"),
        ("chains", "return context.task.grade_with_luck", "`grade_with_luck`"),
        ("world", "return episodes.snapshots[0].room", "hidden state"),
    ],
)
def test_the_referee_names_each_violation(tmp_path, task, body, cause):
    [name] = estimator_file(tmp_path / "foul.py", Foul=body)
    outcome = graded(Entry.of(name), task)
    assert outcome["status"] == "failed" and cause in outcome["reason"]


def test_hidden_states_stay_hidden():
    seen = []

    class Looks(GRPO):
        def credit(self, episodes, context):
            seen.append(episodes.states)
            return super().credit(episodes, context)

    assert graded(Entry.of(Looks), "hidden")["status"] == "ok"
    assert (torch.cat(seen) % 2 == 0).all()  # The odd states are those of a walker who is lost.


def test_an_edit_makes_saved_trials_stale(tmp_path):
    [name] = estimator_file(tmp_path / "mine.py", Mine="return episodes.logprobs")
    before = Entry.of(name).fingerprint()
    assert Entry.of(name).fingerprint() == before != Entry.of(name, beta=0.1).fingerprint()
    estimator_file(tmp_path / "mine.py", Mine="return -episodes.logprobs")
    assert Entry.of(name).fingerprint() != before


def test_a_fingerprint_covers_the_neighbours_that_its_own_file_imports(tmp_path):
    (tmp_path / "my_helper.py").write_text("SCALE = 1")
    [plain] = estimator_file(tmp_path / "plain.py", Plain="return episodes.logprobs")
    (tmp_path / "helped.py").write_text("import my_helper\n" + (tmp_path / "plain.py").read_text())
    entries = [Entry.of(plain), Entry.of(f"{tmp_path}/helped.py:Plain")]
    before = [entry.fingerprint() for entry in entries]
    (tmp_path / "my_helper.py").write_text("SCALE = 20")
    after = [entry.fingerprint() for entry in entries]
    assert before[0] == after[0] and before[1] != after[1]


def test_a_fingerprint_covers_a_helper_in_a_package_that_a_function_imports(tmp_path):
    (tmp_path / "my_tools").mkdir()
    (tmp_path / "my_tools/scaling.py").write_text("from . import constants")
    (tmp_path / "my_tools/constants.py").write_text("SCALE = 1")
    body = "from my_tools import scaling\nreturn episodes.logprobs"
    entry = Entry.of(*estimator_file(tmp_path / "late.py", Late=body))
    before = entry.fingerprint()
    (tmp_path / "my_tools/constants.py").write_text("SCALE = 20")
    assert entry.fingerprint() != before


def test_two_files_of_one_name_keep_their_rows_and_their_helpers(tmp_path, folder):
    shutil.copytree(folder, tmp_path / "out")  # Its cache holds the rivals' trials.
    body = "from my_sign import SIGN\nreturn SIGN * episodes.broadcast(episodes.returns - 0.5)"
    for folder, sign in {"a": 1, "b": -1}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "my_sign.py").write_text(f"SIGN = {sign}")
        [name] = estimator_file(tmp_path / folder / "my_method.py", Mine=body)
        entry = replace(Entry.of(name), graded_only=True)
        assert entry.load() and sign == __import__("my_sign").SIGN
        results = run_arena(entry, tmp_path / "out", tasks="short", workers=1, progress=False)
    assert {"my_method.py:Mine", "b/my_method.py:Mine"} <= results.entries.keys()


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"estimators": "grop"}, "grpo"),
        ({"estimators": "missing.py:Mine"}, "--template"),
        ({"estimators": GRPO()}, "without brackets"),
        ({"estimators": Method}, "define `credit`"),
        ({"estimators": [Entry("grpo", "rloo")]}, "Rename one"),
        ({"tasks": "lakes"}, "lake"),
        ({"workers": 0}, "workers"),
        ({"out": ROOT / "docs"}, "holds other files"),
    ],
)
def test_bad_arguments_are_refused_at_once(arguments, advice):
    with pytest.raises(CourseError, match=advice):
        run_arena(**arguments)


def test_suites_and_later_formats_are_not_mixed(folder, tmp_path):
    with pytest.raises(CourseError, match="cannot be mixed"):
        run_arena("rloo", folder, suite="full")
    later = json.loads((folder / "results.json").read_text()) | {"format_version": 2}
    (tmp_path / "results.json").write_text(json.dumps(later))
    with pytest.raises(CourseError, match="version"):
        load_results(tmp_path)
    later |= {"format_version": 1, "suite_version": 3}
    (tmp_path / "results.json").write_text(json.dumps(later))
    with pytest.raises(CourseError, match="later version of the suite"):
        load_results(tmp_path)


def test_the_template_never_overwrites(tmp_path):
    path = tmp_path / "mine.py"
    assert main(["arena", "--template", str(path)]) == 0
    path.write_text("my work")
    assert main(["arena", "--template", str(path)]) == 2 and path.read_text() == "my work"


@pytest.mark.slow
@pytest.mark.parametrize(
    "tasks", [["--task=short"], pytest.param([], marks=pytest.mark.weekly)], ids=["one", "all"]
)
def test_the_template_enters_the_arena_and_then_trains(tmp_path, tasks):
    assert course("arena", "--template", "my method.py", cwd=tmp_path).returncode == 0
    path, name = tmp_path / "my method.py", "my method.py:MyMethod"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    entered = course("arena", "--estimator", name, *tasks, "--out", "arena", cwd=tmp_path)
    assert entered.returncode == 0, entered.stderr
    assert {row["status"] for row in rows_of(tmp_path / "arena")} == {"ok"}
    trained = course("train", name, "--steps=2", "--eval-problems=4", "--out=run", cwd=tmp_path)
    assert trained.returncode == 0, trained.stderr
    learner = load_run(tmp_path / "run")
    assert type(learner.method).__name__ == "MyMethod" and learner.step == 2


def test_a_folder_of_suite_1_opens_whole_and_reports(tmp_path):
    zipfile.ZipFile(ROOT / "tests/format_1/arena.zip").extractall(tmp_path)
    before = load_results(tmp_path)
    assert set(before.entries["rloo"]["tasks"]) == {"short", "luck"} and before.scores(
        "rloo", "luck"
    )
    with pytest.raises(CourseError, match="Enter anew"):
        run_arena("rloo", tmp_path, tasks="luck")
    write_report(before, tmp_path)
    assert "budget of tokens." in (tmp_path / "report.html").read_text("utf-8")


def test_the_report_opens_on_how_a_newcomer_learns_beside_three_rivals(folder):
    results, page = load_results(folder), (folder / "report.html").read_text("utf-8")
    assert answer.subjects(results) == [NASTY_NAME] and answer.best_published() == "vineppo"
    said = answer.sentences(results, NASTY_NAME)
    for sentence, rival in zip(said, ("grpo", "vineppo", "oracle"), strict=True):
        assert rival in sentence.lower()
        for clause, budget in zip(sentence.split("; "), results.budgets, strict=True):
            lead = results.lead(NASTY_NAME, rival, "luck", budget)
            assert f"{abs(lead.value):.2f} (" in clause and f"equal {budget}" in clause
            assert ("no difference" in clause) == (lead.low <= 0 <= lead.high)
        assert page.index(html.escape(sentence)) < page.index("<img") < page.index("<table")


def test_the_opening_tells_a_loss_from_a_gain_and_says_when_nothing_was_trained():
    recorded = load_results()
    against_grpo = answer.sentences(recorded, "vineppo")[0]
    assert "episodes it learns more" in against_grpo and "tokens it learns less" in against_grpo
    assert "was not trained" in answer.sentences(recorded, "random")[0]


def test_every_column_of_the_report_is_explained(folder):
    *scores, meanings = (folder / "report.html").read_text("utf-8").split("<table")[1:]
    columns = {name for table in scores for name in re.findall(r"<th[^>]*>([^<]+)</th>", table)}
    assert len(columns) > 10 and not [
        c for c in columns - {"estimator"} if f">{c}<" not in meanings
    ]
