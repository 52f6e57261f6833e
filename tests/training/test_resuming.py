"""A run goes on as it began: after an upgrade, from another folder, and after a collapse."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support.commands import QUICK, ROOT, summary_of, train

from course.cli import main
from course.credit import METHODS, make_method
from course.credit.episode_level.grpo import GRPO
from course.credit.gigpo import GiGPO
from course.credit.ppo import PPO
from course.errors import CourseError
from course.plumbing.files import DATA
from course.tasks import TASKS, ArithmeticChains, TextWorld, WordProblems
from course.training import config as configs
from course.training.config import make_config
from course.training.defaults import spelled_out
from course.training.difficulty import choose_difficulty
from course.training.migrations import migrated
from course.training.runs import load_run, run_training
from course.training.transcripts import load_transcripts

FORMAT_1 = ROOT / "tests/format_1/runs"  # Written by the first release.
SMALL = {"steps": 1, "prompts": 1, "group_size": 2, "max_tokens": 2, "eval_problems": 1}


def stored(folder):
    return json.loads((folder / "run.json").read_bytes())


def change_the_defaults(monkeypatch):
    for method in (GRPO, PPO, GiGPO):
        monkeypatch.setattr(method, "loss", replace(method.loss, beta=0.5, average="constant"))
    for method, option in ((PPO, "lam"), (GiGPO, "gamma")):
        monkeypatch.setattr(method, option, 0.5)
    for make in (ArithmeticChains, TextWorld):
        first, *rest = make.__init__.__defaults__
        monkeypatch.setattr(make.__init__, "__defaults__", (first - 1, *rest))
    for kind in ("tiny", "tiny-agent"):
        monkeypatch.setitem(configs.PRESETS, kind, {"learning_rate": 0.1, "prompts": 3})


@pytest.mark.parametrize("method", ["grpo", "ppo", "gigpo"])
def test_a_run_of_format_1_resumes_to_the_weights_it_would_have_had(tmp_path, monkeypatch, method):
    out = Path(shutil.copytree(FORMAT_1 / method, tmp_path / "run"))
    change_the_defaults(monkeypatch)
    assert load_run(out).step == 2
    options = {} if method == "grpo" else {"lora_rank": 2}
    run_training(make_config(method, steps=4, eval_problems=4, model_options=options), out)
    weights = sorted(load_file(out / "checkpoint.safetensors").items())
    sizes = [float(v.abs().sum()) for k, v in weights if k.startswith("policy/") and "lora_B" in k]
    expected = json.loads((FORMAT_1 / "after_step_4.json").read_bytes())[method]
    assert sizes == pytest.approx(expected, rel=1e-4) and stored(out)["format_version"] == 2


def test_a_new_run_keeps_its_defaults_too(tmp_path, monkeypatch):
    for folder, steps in (("whole", 3), ("parts", 2)):
        train(tmp_path / folder, "ppo", "--eval-problems", 2, "--steps", steps)
    change_the_defaults(monkeypatch)
    assert train(tmp_path / "parts", "ppo", "--eval-problems", 2, "--steps", 3) == 0
    both = [load_file(tmp_path / name / "checkpoint.safetensors") for name in ("whole", "parts")]
    torch.testing.assert_close(*both, atol=0, rtol=0)


def test_leaving_out_an_option_that_was_chosen_is_another_run(tmp_path, capsys):
    table = ["grpo", "--task", "fork_chain", "--steps", 1]
    assert train(tmp_path, *table, "--method-option", "beta=0.1") == 0
    assert train(tmp_path, *table) == 2
    assert "its method option beta is 0.1, not 0.0" in capsys.readouterr().err


@pytest.mark.parametrize("method", METHODS)
def test_every_option_is_stored_and_migrated(tmp_path, method):
    """If this fails for a new option, give older runs a value for it in migrations.py."""
    config = make_config(method)
    full = spelled_out(config)
    assert set(full.method_options) == set(METHODS[method].option_names())
    assert make_method(method, **full.method_options).loss == make_method(method).loss
    if method in json.loads((DATA / "run_defaults_1.json").read_bytes())["methods"]:
        old = migrated({"format_version": 1, "config": config.to_dict()}, tmp_path)["config"]
        for group in ("method_options", "task_options", "model_options"):
            assert set(old[group]) == set(getattr(full, group))


def test_an_old_rredcot_run_keeps_its_rule(tmp_path):
    old = {"format_version": 1, "config": make_config("rredcot").to_dict()}
    options = migrated(old, tmp_path)["config"]["method_options"]
    assert options["score"] == "mean" and options["by_length"] and options["share_advantage"]


def test_old_runs_keep_igpos_baseline_and_archers_pace(tmp_path):
    igpo, archer = (
        migrated({"format_version": 1, "config": make_config(name).to_dict()}, tmp_path)["config"]
        for name in ("igpo", "archer")
    )
    assert igpo["method_options"]["standardise"] == "never"
    assert [archer["method_options"][k] for k in ("critic_updates", "critic_warmup")] == [2, 0]


def test_every_task_has_its_first_defaults(tmp_path):
    for task in TASKS.keys() - {"reasoning", "reasoning_gym"}:  # They came later.
        config = make_config("grpo").to_dict() | {"task": task}
        assert migrated({"format_version": 1, "config": config}, tmp_path)["config"]["task_options"]


def test_a_run_keeps_its_problems_and_model_wherever_it_is_resumed(
    tmp_path, monkeypatch, chat_model
):
    def asked(steps):
        options = {"task_options": {"path": "p.csv"}, **SMALL, "steps": steps}
        return make_config("grpo", "file", "./model", **options)

    home = tmp_path / "home"
    shutil.copytree(chat_model, home / "model")
    (home / "p.csv").write_text("question,answer\na,1\nb,2\n", "utf-8")
    monkeypatch.chdir(home)
    run_training(asked(1), Path("run"))
    monkeypatch.chdir(tmp_path)
    assert run_training(asked(2), home / "run")["steps"] == 2

    monkeypatch.chdir(home)
    (home / "p.csv").write_text("question,answer\na,1\nb,3\n", "utf-8")
    with pytest.raises(CourseError, match="p.csv is not what it was.*own copy"):
        run_training(asked(3), Path("run"))
    monkeypatch.chdir(tmp_path)
    moved = home.rename(tmp_path / "moved")
    assert {q.answer for qs in load_run(moved / "run").task.splits.values() for q in qs} == {*"12"}


def test_a_file_run_of_format_1_reads_its_problems_as_it_did(tmp_path):
    (tmp_path / "p.csv").write_text("body,question,answer\nA story.,a,1\nB.,b,2\n", "utf-8")
    config = make_config("grpo", "file", "a/b", task_options={"path": "p.csv"}).to_dict()
    run = migrated({"format_version": 1, "config": config}, tmp_path / "runs" / "old")
    task = TASKS["file"](**run["config"]["task_options"])
    assert {q.text for qs in task.splits.values() for q in qs} == {"a", "b"}


RUINOUS = """
from course.credit import GRPO
class Ruinous(GRPO):
    def update(self, episodes, context):
        for parameter in context.policy.trainable().values():
            parameter.data += 1.0 * (context.step == 10)
"""


def test_a_run_that_collapses_keeps_its_best_adapter_and_says_so(tmp_path, capsys):
    (tmp_path / "ruinous.py").write_text(RUINOUS, "utf-8")
    options = [f"{tmp_path / 'ruinous.py'}:Ruinous", *QUICK, "--trainer", "loop"]
    assert train(tmp_path / "early", *options, "--steps", 10) == 0
    assert "did best" not in capsys.readouterr().out
    assert train(tmp_path / "run", *options, "--steps", 12) == 0
    assert "did best at step 10" in capsys.readouterr().out
    summary, early = summary_of(tmp_path / "run"), summary_of(tmp_path / "early")
    assert summary["best"]["success"] == early["success_after"] > summary["success_after"]
    adapters = [
        tmp_path / name / "adapter_model.safetensors"
        for name in ("early/adapter", "run/best_adapter")
    ]
    torch.testing.assert_close(*map(load_file, adapters))
    policies = load_run(tmp_path / "run", best=True).policy, load_run(tmp_path / "early").policy
    torch.testing.assert_close(*(policy.trainable() for policy in policies))


class Solver:
    """It solves a problem with a chance that falls as the steps grow."""

    def __init__(self, chances):
        self.chances = chances

    def play(self, task, problems, samples, seed):
        draws = torch.rand(len(problems) * samples, generator=torch.Generator().manual_seed(seed))
        return type("Played", (), {"success": draws < self.chances[task.steps]})


@pytest.mark.parametrize(
    ("chances", "steps"),
    [
        ({4: 1.0, 6: 0.99, 8: 0.6}, 8),
        ({4: 0.5}, 4),
        ({4: 0.0, 2: 0.4}, 2),
        ({4: 0.95, 6: 0.0}, 4),
        ({4: 0.0, 2: 0.0, 1: 0.0}, 1),
    ],
)
def test_the_probe_finds_a_difficulty_with_mixed_groups(chances, steps):
    chosen, tried = choose_difficulty(WordProblems(), Solver(chances))
    assert chosen.steps == steps and [probe["steps"] for probe in tried] == [*chances]


def test_the_chosen_difficulty_is_stored_and_not_chosen_again(tmp_path, chat_model, capsys):
    config = make_config("grpo", "word_problems", str(chat_model), **SMALL)
    run_training(config, tmp_path / "run")
    assert "Chose word problems with steps=1" in capsys.readouterr().err
    run_training(replace(config, settings=replace(config.settings, steps=2)), tmp_path / "run")
    assert "Chose" not in capsys.readouterr().err and load_run(tmp_path / "run").task.steps == 1
    fixed = make_config(
        "grpo", "word_problems", str(chat_model), task_options={"steps": 4}, **SMALL
    )
    run_training(fixed, tmp_path / "fixed")
    assert "probes" in stored(tmp_path / "run") and "probes" not in stored(tmp_path / "fixed")


def test_the_start_is_a_candidate_for_the_best_adapter(tmp_path, capsys):
    ruinous = ["--learning-rate", 5, "--tether", 0, "--steps", 3, "--trainer", "loop"]
    assert train(tmp_path, "grpo", *QUICK, *ruinous) == 0
    summary = summary_of(tmp_path)
    assert summary["best"]["step"] == 0 and "changes nothing" in capsys.readouterr().out
    assert summary["best"]["success"] == summary["success_before"] > summary["success_after"]


@pytest.mark.parametrize(
    "damaged",
    ["adapter/adapter_model.safetensors", "best_adapter/adapter_config.json", "metrics.jsonl"],
)
def test_a_damaged_file_of_a_finished_run_is_rebuilt(tmp_path, damaged):
    command = ["grpo", *QUICK, "--steps", 2, "--trainer", "loop"]
    assert train(tmp_path, *command) == 0
    whole = (tmp_path / damaged).read_bytes()
    (tmp_path / damaged).write_bytes(whole[:100])
    assert train(tmp_path, *command) == 0
    assert len((tmp_path / damaged).read_bytes()) == len(whole)


def test_a_damaged_transcript_is_set_aside_and_the_run_resumes(tmp_path):
    assert train(tmp_path, "grpo", *QUICK, "--steps", 2, "--trainer", "loop") == 0
    path = tmp_path / "transcripts.jsonl"
    path.write_bytes(damaged := path.read_bytes()[:-50])
    assert train(tmp_path, "grpo", *QUICK, "--steps", 3, "--trainer", "loop") == 0
    assert [copy.read_bytes() for copy in (tmp_path / "saved").iterdir()] == [damaged]
    assert {transcript["step"] for transcript in load_transcripts(path)} == {1, 2, 3}


def test_evaluate_says_that_a_run_is_unfinished(tmp_path, capsys):
    assert train(tmp_path, "grpo", *QUICK, "--steps", 2, "--trainer", "loop") == 0
    run = stored(tmp_path)
    for planned, is_said in [(2, False), (9, True)]:
        run["config"]["settings"]["steps"] = planned
        (tmp_path / "run.json").write_text(json.dumps(run))
        assert main(["evaluate", str(tmp_path), "--problems", "4"]) == 0
        assert ("unfinished, at step 2 of 9" in capsys.readouterr().out) == is_said


def test_the_summary_counts_the_problems_that_there_are(tmp_path, chat_model):
    path = tmp_path / "problems.csv"
    path.write_text("question,answer,split\na,1,train\nb,2,test\nc,3,test")
    options = SMALL | {"eval_problems": 8, "task_options": {"path": str(path)}}
    config = make_config("grpo", "file", str(chat_model), "loop", **options)
    summary = run_training(config, tmp_path / "run", progress=False)
    assert (summary["eval_problems"], summary["eval_episodes"]) == (2, 8)


def test_a_short_run_of_sp3o_moves_the_adapter(tmp_path):
    options = ["--method-option", "critic_warmup=3", "--steps", 2, "--trainer", "loop"]
    assert train(tmp_path, "sp3o", *QUICK, *options) == 0
    weights = load_file(tmp_path / "adapter/adapter_model.safetensors")
    assert all(weight.any() for weight in weights.values())
    assert summary_of(tmp_path)["episodes"] == (3 + 2) * 16


def test_numpy_numbers_are_options_like_any(tmp_path):
    one, two = np.int64(1), np.int32(2)
    options = {"method_options": {"rollouts": two}, "task_options": {"length": two}}
    sizes = {"steps": one, "seed": two, "eval_problems": two, "learning_rate": np.float32(0.01)}
    config = make_config("vineppo", trainer="loop", **options, **sizes)
    assert run_training(config, tmp_path, progress=False)["seed"] == 2
    assert stored(tmp_path)["config"]["method_options"]["rollouts"] == 2


def test_a_run_keeps_a_setting_of_trls_that_is_now_refused(tmp_path):
    assert train(tmp_path, "grpo", *QUICK, "--steps", 1) == 0
    run = stored(tmp_path)
    run["config"]["trl_options"] = {"adam_beta1": 0.5}
    run["asked"].append("trl_options.adam_beta1")
    (tmp_path / "run.json").write_text(json.dumps(run))
    assert train(tmp_path, "grpo", *QUICK, "--steps", 2) == 0
    assert stored(tmp_path)["config"]["trl_options"] == {"adam_beta1": 0.5}
