import json
import signal
import subprocess
import sys
import time

import pytest
import torch
from filelock import FileLock
from safetensors.torch import load_file
from support.commands import COURSE, QUICK, assert_same_run, contents, course, summary_of, train

from course.cli import main
from course.credit.episode_level.grpo import GRPO
from course.policies import TablePolicy
from course.tasks import fork_chain
from course.training import Learner, Settings, teaching_loop
from course.training.checkpoint import load_checkpoint, save_checkpoint

TABULAR = ["grpo", "--task", "fork_chain"]


@pytest.mark.parametrize("trainer", ["trl", "loop"])
def test_an_extended_run_equals_an_unbroken_one(tmp_path, trainer):
    options = ["grpo", *QUICK, "--trainer", trainer, "--updates-per-batch", 2]
    assert train(tmp_path / "whole", *options, "--steps", 4) == 0
    assert train(tmp_path / "parts", *options, "--steps", 2) == 0
    assert train(tmp_path / "parts", *options, "--steps", 4) == 0
    assert_same_run(tmp_path / "whole", tmp_path / "parts")


@pytest.mark.parametrize("method", ["ppo", "vineppo", "rredcot", "sp3o"])
def test_the_step_methods_resume_exactly(tmp_path, method):
    warmup = ["--method-option", "critic_warmup=1", "--method-option", "random_anchors=2"]
    options = [method, *QUICK, *(warmup if method == "sp3o" else [])]
    for folder, steps in [("whole", 3), ("parts", 2), ("parts", 3)]:
        assert train(tmp_path / folder, *options, "--steps", steps) == 0
    assert_same_run(tmp_path / "whole", tmp_path / "parts")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("stop", [pytest.param("SIGINT", marks=pytest.mark.weekly), "SIGKILL"])
def test_an_interrupted_run_resumes(tmp_path, stop):
    out, options = tmp_path / "stopped", ["train", "grpo", *QUICK]
    command = [*COURSE, *options, "--steps", "5000", "--out", str(out)]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # CI may ignore it.
    ) as process:
        while not (out / "metrics.jsonl").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(getattr(signal, stop))
        _, errors = process.communicate()
    assert process.returncode and "Traceback" not in errors
    saved = len((out / "metrics.jsonl").read_bytes().splitlines())
    resumed = course(*options, "--steps", saved + 5, "--out", out)
    assert f"resumed at step {saved}" in resumed.stderr
    assert train(tmp_path / "whole", *options[1:], "--steps", saved + 5) == 0
    assert_same_run(tmp_path / "whole", out)


def test_a_run_that_outlasts_trls_pacing_rows_is_unchanged(tmp_path, monkeypatch):
    options = ["grpo", *QUICK, "--updates-per-batch", 2, "--micro-batches", 2, "--steps", 5]
    assert train(tmp_path / "one epoch", *options) == 0
    monkeypatch.setattr("course.training.trl_trainer.MAX_PACING_ROWS", 4)
    assert train(tmp_path / "three", *options) == 0
    assert_same_run(tmp_path / "one epoch", tmp_path / "three")


def test_a_methods_own_state_is_saved(tmp_path):
    class Counting(GRPO):
        updates = 0

        def update(self, episodes, context):
            self.updates += 1
            return {"updates": self.updates}

        def state_dict(self):
            return {"updates": torch.tensor(self.updates)}

        def load_state_dict(self, state):
            self.updates = int(state["updates"])

    task = fork_chain()
    first, second = (
        Learner(task, TablePolicy(task), Counting(), Settings(steps=n)) for n in (2, 3)
    )
    teaching_loop(first)
    save_checkpoint(first, tmp_path / "saved")
    load_checkpoint(second, tmp_path / "saved")
    assert [row["updates"] for row in teaching_loop(second)] == [1, 2, 3]


LOAD_WITHOUT_THE_COURSE = """
import sys
sys.modules["course"] = None
from peft import AutoPeftModelForCausalLM
from transformers import AutoTokenizer
model = AutoPeftModelForCausalLM.from_pretrained(sys.argv[1])
assert "base_model" in model.peft_config["default"].base_model_name_or_path
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
ids = tokenizer("solve: a) *7 from x=4", return_tensors="pt").input_ids
tuned = model(ids).logits
with model.disable_adapter():
    assert (tuned - model(ids).logits).abs().max() > 1e-3
"""


def test_the_adapter_loads_without_this_package(tmp_path):
    train(tmp_path, "grpo", *QUICK, "--steps", 3)
    assert {"format_version", "success_before", "success_after", "generated_tokens", "seconds"} <= {
        *summary_of(tmp_path)
    }
    subprocess.run(
        [sys.executable, "-c", LOAD_WITHOUT_THE_COURSE, tmp_path / "adapter"], check=True
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["grop"], "Unknown method 'grop'. Did you mean 'grpo'?"),
        (["grpo", "--task", "chess"], "Unknown task 'chess'"),
        (["grpo", "--model", "tinny"], "Unknown model 'tinny'"),
        (["grpo", "--model", "/no/such/folder"], "Unknown model"),
        (["grpo", "--trainer", "verl"], "Unknown trainer"),
        (["grpo", "--group-size", 1], "group of one"),
        (["grpo", "--steps", 0], "steps must be"),
        (["grpo", "--prompts", 50_000_000], "prompts must be less than or equal to 65536"),
        (["grpo", "--group-size", 50_000_000], "group_size must be less than"),
        (["grpo", "--prompts", 5000, "--group-size", 5000], "prompts x group_size must be"),
        (["grpo", "--eval-problems", 50_000_000], "eval_problems must be a whole number from"),
        (["grpo", "--steps", 10**10], "steps must be less than"),
        (["grpo", "--max-tokens", 50_000_000], "max_tokens must be a whole number from"),
        (["grpo", "--max-tokens", 30_000, "--prompts", 5000], "over the limit of 100,000,000"),
        (["spo_tree", "--method-option", "branching=[99,99,99]"], "number of leaves must be"),
        (["agentprm", "--method-option", "problems=50000000"], "problems must be less than"),
        (["grpo", "--task", "file", "--task-option", "path=absent.csv"], "Could not read"),
        (["grpo", "--learning-rate", "nan"], "learning_rate must be"),
        (["grpo", "--micro-batches", 5], "divisor of 32"),
        (["grpo", "--method-option", "betta=1"], "Did you mean 'beta'?"),
        (
            ["vineppo", "--method-option", "rollouts=0"],
            "rollouts must be greater than or equal to 1",
        ),
        (["vineppo", "--method-option", "K=0"], "Choose from: rollouts, step_cap"),
        (["sp3o", "--method-option", "anchors=[0.3,1.5]"], "from 0 to 1, but it is 1.5"),
        (["sp3o", "--method-option", "anchors=0.3,0.6"], "anchors must be a list"),
        (["sp3o", "--method-option", "anchors=[0.6,0.3]"], "Use [0.3, 0.6]"),
        (["sp3o", "--method-option", "tail_anchor=-1"], "tail_anchor must be"),
        (["ppo", "--method-option", "lam=2"], "lam must be"),
        (["rredcot", "--task", "fork_chain"], "needs a reference solution"),
        (["grpo", "--model", "table"], "cannot play"),
        ([*TABULAR, "--trainer", "trl"], "--trainer loop"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(tmp_path, capsys, arguments, message):
    assert train(tmp_path / "run", *arguments) == 2
    errors = capsys.readouterr().err
    assert message in errors and errors.count("\n") == 1
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["grpo", "--method-option", "beta=1", "--method-option", "kl_estimator=k2"], "always k3"),
        (["oracle", "--max-tokens", 5], "room for a whole completion"),
    ],
)
def test_a_run_that_fails_at_once_leaves_its_folder_usable(tmp_path, capsys, arguments, message):
    assert train(tmp_path, *arguments, *QUICK) == 2
    assert message in capsys.readouterr().err
    assert train(tmp_path, *TABULAR, "--steps", 1) == 0


def test_an_unknown_profile_is_refused(monkeypatch, capsys):
    monkeypatch.setenv("COURSE_PROFILE", "turbo")
    assert main(["methods"]) == 2
    assert "Choose from: cpu, gpu, smoke" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ([*TABULAR, "--steps", 3], 0, ""),
        ([*TABULAR, "--steps", 2], 2, "already taken 3 steps"),
        ([*TABULAR, "--seed", 1], 2, "its seed is 0, not 1"),
        (["rloo", "--task", "fork_chain"], 2, "its method is 'grpo', not 'rloo'"),
    ],
)
def test_a_finished_run_is_left_untouched(tmp_path, capsys, arguments, code, message):
    train(tmp_path, *TABULAR, "--steps", 3)
    before = contents(tmp_path)
    assert train(tmp_path, *arguments) == code
    assert message in capsys.readouterr().err and contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("checkpoint.safetensors", b"junk", "is damaged"),
        ("run.json", b"{", "is damaged"),
        ("run.json", b'{"format_version": 99}', "Update the course"),
    ],
)
def test_unreadable_files_are_named_and_kept(tmp_path, capsys, name, content, message):
    train(tmp_path, *TABULAR, "--steps", 1)
    (tmp_path / name).write_bytes(content)
    assert train(tmp_path, *TABULAR) == 2
    assert message in capsys.readouterr().err and (tmp_path / name).read_bytes() == content


def test_a_folder_in_other_use_is_refused(tmp_path, capsys):
    with FileLock(tmp_path / ".lock"):
        assert train(tmp_path, *TABULAR) == 2
    assert "Another process" in capsys.readouterr().err
    (tmp_path / "thesis.tex").touch()
    assert train(tmp_path, *TABULAR) == 2
    assert "holds other files" in capsys.readouterr().err


@pytest.mark.weekly
@pytest.mark.parametrize("method", ["grpo", "gigpo"])
def test_the_default_run_raises_held_out_success(tmp_path, method):
    assert course("train", method, "--out", tmp_path).returncode == 0
    summary = summary_of(tmp_path)
    assert summary["trainer"] == "trl"
    assert summary["success_after"] >= summary["success_before"] + 0.2


@pytest.mark.weekly
def test_a_pretrained_model_takes_a_real_step(tmp_path):
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    small = ["--steps", 1, "--prompts", 1, "--eval-problems", 1]
    done = course("train", "grpo", "--model", model, *small, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    metrics = json.loads((tmp_path / "metrics.jsonl").read_bytes())
    assert 0 < metrics["grad_norm"] < float("inf")
    assert abs(metrics["loss"]) < 1e-3  # Only if sampling and scoring agree, so every ratio is 1.
    adapter = load_file(tmp_path / "adapter" / "adapter_model.safetensors")
    assert all(weights.any() for weights in adapter.values())
