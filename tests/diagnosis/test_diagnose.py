"""`course diagnose`, on the folders of real runs and on logs with one planted fault."""

import inspect
import json
import math
import random
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.commands import contents
from support.scripts import rows, scattered, script, trained

from course.chapters.figures.lab_debugging_clinic import run_folder
from course.cli import main
from course.diagnosis import diagnose
from course.diagnosis.concentration import Measured, advise, measure
from course.diagnosis.rollouts import Roller
from course.errors import CourseError
from course.plumbing.files import write_json
from course.policies.loading import load_for_inference
from course.tasks.arithmetic import ArithmeticChains
from course.tasks.reasoning.task import Reasoning

STEPS = 40


def write_log(folder, **changed):
    """A healthy run's log, with some of its metrics replaced by functions of progress."""
    rng = random.Random(0)
    usual = {
        "rewards/accuracy/mean": lambda p: 0.3 + 0.4 * p,
        "rewards/accuracy/std": lambda p: 0.45,
        "frac_reward_zero_std": lambda p: 0.2 + 0.2 * p,
        "completions/clipped_ratio": lambda p: 0.05,
        "completions/mean_length": lambda p: 100,
        "entropy": lambda p: 1 - 0.4 * p,
        "grad_norm": lambda p: 0.5,
        "learning_rate": lambda p: 1e-4,
    } | changed
    usual.setdefault("reward", usual["rewards/accuracy/mean"])
    rows = [
        {"step": step + 1}
        | {k: f(step / STEPS) * rng.uniform(0.95, 1.05) for k, f in usual.items()}
        for step in range(STEPS)
    ]
    write_json(folder / f"checkpoint-{STEPS}" / "trainer_state.json", {"log_history": rows})
    return folder


FLAT = {"rewards/accuracy/mean": lambda p: 0.3}
FORMAT = {"rewards/format/mean": lambda p: 0.5, "rewards/format/std": lambda p: 0.5}
PLANTED = {
    "zero_variance": {"rewards/accuracy/mean": lambda p: 0, "frac_reward_zero_std": lambda p: 0.95},
    "truncated": FLAT | {"completions/clipped_ratio": lambda p: 0.8},
    "reward_imbalance": FORMAT
    | dict.fromkeys(["rewards/accuracy/mean", "rewards/accuracy/std"], lambda p: 0),
    "entropy_collapse": FLAT | {"entropy": lambda p: 0.01**p},
    "length_drift": FLAT | {"completions/mean_length": lambda p: 100 + 300 * p},
    "no_update": FLAT | {"grad_norm": lambda p: 0},
    "not_finite": {"grad_norm": lambda p: math.nan if p > 0.5 else 1},
    "reward_collapse": {"rewards/accuracy/mean": lambda p: 0.6 * (p < 0.5)},
    "reward_hacking": {"rewards/accuracy/mean": lambda p: 0.5 - 0.3 * p, "reward": lambda p: 1 + p},
    "sampler_mismatch": {"sampling/sampling_logp_difference/mean": lambda p: 0.5},
}
SOLVED = {
    "rewards/accuracy/mean": lambda p: min(1, 0.3 + 2 * p),
    "frac_reward_zero_std": lambda p: min(1, 0.2 + 2 * p),
    "entropy": lambda p: 0.01**p,
    "completions/mean_length": lambda p: 100 + 300 * p,
}


def kinds(folder):
    return [finding.kind for finding in diagnose(folder).findings]


@pytest.mark.parametrize("kind", PLANTED)
def test_each_planted_fault_is_named_and_nothing_else(tmp_path, kind):
    assert kinds(write_log(tmp_path, **PLANTED[kind])) == [kind]


@pytest.mark.parametrize("changed", [{}, SOLVED])
def test_a_run_that_learns_has_no_findings(tmp_path, changed):
    assert kinds(write_log(tmp_path, **changed)) == []


def accuracy(completions, **_):
    return [0.0] * len(completions)


@pytest.fixture(scope="module")
def stock_run(chat_model, tmp_path_factory):
    """No answer is ever right, so the other reward decides every advantage."""
    folder = tmp_path_factory.mktemp("stock")
    config = {"max_steps": 8, "log_completions": True, "save_strategy": "steps", "save_steps": 4}
    data = rows().map(
        lambda row: {"prompt": [{"role": "user", "content": f"<script>{row['level']}"}]}
    )
    trained(
        script(
            chat_model, folder, None, config, reward_funcs=[accuracy, scattered], train_dataset=data
        )
    )
    return folder


def test_the_command_reads_a_stock_folder_and_changes_nothing_in_it(stock_run, tmp_path, capsys):
    before = contents(stock_run)
    capsys.readouterr()
    assert main(["diagnose", str(stock_run), "--json", "--out", str(tmp_path / "page.html")]) == 0
    found = {f["kind"]: f for f in json.loads(capsys.readouterr().out)["findings"]}
    assert "a wrong answer has an advantage of +" in found["reward_imbalance"]["evidence"]
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "&lt;script&gt;" in page and "<script" not in page
    assert main(["lens", str(stock_run), "--out", str(tmp_path / "lens.png")]) == 0
    assert contents(stock_run) == before


def test_with_a_reward_function_every_command_takes_rollouts(stock_run, tmp_path, capsys):
    (tmp_path / "rewards.py").write_text(inspect.getsource(scattered))
    rows().to_json(tmp_path / "rows.jsonl")
    given = [str(stock_run), "--reward", f"{tmp_path}/rewards.py:scattered"]
    assert main(["diagnose", *given, "--budget", "200", "--out", str(tmp_path / "page.html")]) == 0
    assert main(["lens", *given, "--out", str(tmp_path / "worst.png")]) == 0
    assert main(["evaluate", *given, "--data", str(tmp_path / "rows.jsonl")]) == 0
    assert re.search("Finer credit: .*worst.png.*pass@4: before", capsys.readouterr().out, re.S)


def test_a_killed_run_gives_what_it_still_can(stock_run, tmp_path):
    folder = Path(shutil.copytree(stock_run, tmp_path / "run"))
    for path in (folder / "checkpoint-8/trainer_state.json", max(folder.glob("completions/*"))):
        path.write_bytes(path.read_bytes()[:50])
    assert "reward_imbalance" in kinds(folder) and "1 of 8 files" in str(diagnose(folder))
    for checkpoint in folder.glob("checkpoint-*"):
        shutil.rmtree(checkpoint)
    assert "reward_imbalance" in kinds(folder) and "save_steps" in str(diagnose(folder))


def test_a_folder_with_no_rewards_gets_one_message(tmp_path):
    with pytest.raises(CourseError, match="holds no logs"):
        diagnose(tmp_path)
    write_json(tmp_path / "trainer_state.json", {"log_history": [{"step": 1, "loss": 2.0}]})
    with pytest.raises(CourseError, match="another trainer"):
        diagnose(tmp_path)


def walks(forks, steps, count=60):
    """Every step is an even choice. Only the first few matter, and each of those must be right."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        alive = np.cumprod([1, *(rng.random(forks) < 0.5), *[1] * (steps - forks)])
        values = alive * 0.5 ** np.maximum(forks - np.arange(steps + 1), 0)
        rollouts = rng.random((steps, 8)) < values[:-1, None]
        yield Measured(rollouts.astype(float), values[-1], np.ones(steps), steps / 2)


def test_finer_credit_is_advised_only_where_most_choices_do_not_matter():
    assert advise(list(walks(1, 10))).verdict.startswith("try VinePPO")
    assert advise(list(walks(1, 1))).verdict == "stay with GRPO"
    assert advise(list(walks(1, 10, count=3))).verdict == "cannot tell"


@pytest.mark.parametrize(
    ("model", "task", "verdict"),
    [
        ("tiny-reasoner", Reasoning(8), "try VinePPO"),
        ("tiny", ArithmeticChains(2, filler=0), "stay with GRPO"),
    ],
)
def test_it_advises_finer_credit_where_the_oracle_learns_faster(model, task, verdict):
    loaded = load_for_inference(model)
    measured = []
    for seed, problem in enumerate(task.problems(48, seed=7)):

        def correct(completions, problem=problem, **_):
            return [task.grade(problem, text).reward for text in completions]

        measured.append(
            measure(Roller(*loaded, task.prompt(problem), [correct], {}, seed=seed), 160)
        )
    assert advise(measured).verdict.startswith(verdict)


@pytest.mark.parametrize(
    ("run", "kind"),
    [
        ("A", "truncated"),
        ("B", "no_update"),
        ("C", "reward_hacking"),
        ("D", "reward_imbalance"),
        ("E", "reward_collapse"),
        ("F", "sampler_mismatch"),
        ("sound, TRL", None),
        ("sound, own file", None),
    ],
)
def test_the_clinics_real_runs(run, kind):
    kinds = [found.kind for found in diagnose(run_folder(run)).findings]
    assert kind in kinds if kind else kinds == []
