"""From a model's name to an assessed adapter: doctor, warm-up, train and evaluate."""

import json
import math

import pytest
import torch
from safetensors.torch import load_file
from support.chat_models import QUICK, SEVEN_AND_PPO
from support.commands import assert_same_run, contents, train

from course.cli import main
from course.cli.bench.random_model import CoinToss
from course.credit.episode_level.grpo import GRPO
from course.errors import CourseError
from course.plumbing.profiles import SMALL_PRETRAINED_MODEL, pretrained_model
from course.policies import load_language_policy
from course.policies.loading import load_description, precision_for
from course.tasks import WordProblems
from course.training.config import make_config

SMALL = ["--max-tokens", 8, "--eval-problems", 2, "--prompts", 1]


@pytest.fixture(scope="module")
def downloadable():
    """A Qwen if it can be had."""
    try:
        load_description(pretrained_model())
    except CourseError:
        return SMALL_PRETRAINED_MODEL
    return pretrained_model()


@pytest.mark.weekly
@pytest.mark.parametrize("name", SEVEN_AND_PPO)
def test_every_method_takes_real_steps_on_a_pretrained_model(name, downloadable):
    config = make_config(
        name,
        "word_problems",
        downloadable,
        task_options={"steps": 1, "largest": 5, "shots": 0},
        method_options=QUICK.get(name),
        model_options={"briefed": False},
        max_tokens=8,
        steps=5,
        prompts=1,
        group_size=4,
    )
    learner = config.build()
    learner.task = CoinToss(**config.task_options)  # Unwarmed, most real groups would be dead.
    before = {key: value.clone() for key, value in learner.policy.trainable().items()}
    history = config.train(learner, lambda _: sum(r["grad_norm"] > 0 for r in learner.history) == 2)
    assert sum(0 < row["grad_norm"] < math.inf for row in history) == 2
    assert all(row["clipped"] == 0 for row in history)
    assert not any(value.equal(before[key]) for key, value in learner.policy.trainable().items())


def test_a_file_of_problems_trains_and_is_evaluated(chat_model, tmp_path, capsys):
    rows = "".join(f"What is {n} + 1?;{n + 1}\r\n" for n in range(15))
    (tmp_path / "Mine.csv").write_bytes(f"Question;Answer\r\n{rows}".encode("utf-16"))
    task = ["--task", "file", "--task-option", f"path={tmp_path / 'Mine.csv'}"]
    assert train(tmp_path / "run", "grpo", "--model", chat_model, *task, *SMALL, "--steps", 1) == 0
    assert main(["evaluate", str(tmp_path / "run"), "--samples", "2"]) == 0
    report = capsys.readouterr().out
    assert "3 held-out problems" in report and "pass@2: before" in report


@pytest.mark.parametrize("trainer", ["trl", "loop"])
def test_running_out_of_memory_keeps_the_checkpoint(tmp_path, monkeypatch, capsys, trainer):
    options = ["grpo", "--task-option", "length=3", "--eval-problems", 4, "--trainer", trainer]
    for folder, steps in (("whole", 2), ("cut", 1)):
        assert train(tmp_path / folder, *options, "--steps", steps) == 0
    saved = contents(tmp_path / "cut")
    with monkeypatch.context() as patch:
        patch.setattr(GRPO, "credit", lambda *_: torch.empty(2**60, dtype=torch.uint8))
        assert train(tmp_path / "cut", *options, "--steps", 2) == 2
    assert "COURSE_WORKING_MEMORY=1 " in capsys.readouterr().err
    assert contents(tmp_path / "cut") == saved
    monkeypatch.setenv("COURSE_WORKING_MEMORY", "1")
    assert train(tmp_path / "cut", *options, "--steps", 2) == 0
    assert_same_run(tmp_path / "whole", tmp_path / "cut")


def test_a_warm_up_saves_a_model_that_prefers_the_references(
    chat_model, tmp_path, capsys, monkeypatch
):
    command = ["warm-up", "--model", str(chat_model), "--out", str(tmp_path), "--steps", "8"]
    assert main([*command, "--learning-rate", "0.02", "--task-option", "shots=0"]) == 0
    task = WordProblems(shots=0)
    [question] = task.problems(1, 0, "held_out")
    cold, warm = (
        load_language_policy(model)
        .replay(task, question, [task.solution(question)])
        .logprobs.mean()
        for model in (chat_model, tmp_path)
    )
    assert warm > cold + 0.2
    assert not any("lora" in name for name in load_file(tmp_path / "model.safetensors"))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (9, 0))
    on_a_gpu = [precision_for(m, torch.device("cuda"), None) for m in (chat_model, tmp_path)]
    assert on_a_gpu == [torch.bfloat16, torch.float32]
    assert main(command) == 2 and "is in use" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--task", "countdown", "--model", "tiny"], "cannot read English"),
        (["--task", "file"], "--task-option path="),
        (["--task", "file", "--task-option", "path=absent.csv"], "Could not read absent.csv"),
        (["--task", "fork_chain", "--precision", "bfloat16"], "Only a language model"),
        (["--precision", "float16"], "Unknown precision"),
        (["--trainer", "loop", "--trl-option", "report_to=none"], "Use --trainer trl"),
    ],
)
def test_bad_options_are_named(tmp_path, capsys, arguments, message):
    assert train(tmp_path / "run", "grpo", *arguments) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_a_pretrained_models_defaults_on_arithmetic_are_those_of_saved_runs():
    saved = json.loads(json.dumps(make_config("vineppo", model="some/model").to_dict()))
    assert saved.keys().isdisjoint({"model_options", "trl_options"})
    assert (saved["task"], saved["method_options"], saved["eval_problems"]) == (
        "arithmetic",
        {},
        32,
    )
    assert [saved["settings"][name] for name in ("steps", "group_size", "micro_batches")] == [
        100,
        8,
        2,
    ]


@pytest.mark.weekly
@pytest.mark.parametrize("name", ["treg", "capo"])
def test_a_chat_model_takes_hints_and_can_judge(name, downloadable):
    config = make_config(
        name,
        "word_problems",
        downloadable,
        "loop",
        task_options={"steps": 1, "largest": 5, "shots": 0},
        method_options={"judge": downloadable, "votes": 1} if name == "capo" else {},
        model_options={"briefed": False},
        max_tokens=8,
        steps=3,
        prompts=1,
        group_size=4,
    )
    learner = config.build()
    learner.task = CoinToss(**config.task_options)
    last = config.train(learner, lambda row: row["grad_norm"] > 0)[-1]
    assert 0 < last["grad_norm"] < math.inf and ("unreadable_verdicts" in last) == (name == "capo")
