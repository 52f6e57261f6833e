"""What TRL brings beyond its loss: several processes, its own settings, vLLM and loggers."""

import json
import os
import re
import socket
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file
from support.commands import QUICK, ROOT, train
from support.learners import assert_same, gradients, nudged_policy, record_gradients

from course.credit.episode_level.grpo import GRPO
from course.errors import CourseError
from course.policies.sampler import sample
from course.tasks import ArithmeticChains
from course.training import Learner, Settings, teaching_loop
from course.training.config import make_config
from course.training.trl_trainer import train_with_trl

SETTINGS = Settings(steps=1, prompts=3, group_size=4, warmup_steps=0, max_grad_norm=1e9)


def in_two_processes():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # Without MPI, --multi_gpu is the launcher's only way to start several. Here they find no GPU.
    launch = ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2"]
    return [*launch, "--main_process_ip", "127.0.0.1", "--main_process_port", str(port)]


def run_python(*arguments):
    without_a_gpu = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, *arguments]
    subprocess.run(command, check=True, timeout=900, env=without_a_gpu, cwd=ROOT / "tests")


@pytest.mark.weekly
def test_a_script_runs_in_two_processes(chat_model, tmp_path):
    run_python(*in_two_processes(), "-m", "support.two_scripts", chat_model, tmp_path)


@pytest.mark.weekly
def test_two_processes_give_the_gradient_of_one(tmp_path):
    one, two = tmp_path / "one", tmp_path / "two"
    for folder, launcher in ((one, []), (two, in_two_processes())):
        folder.mkdir()
        run_python(*launcher, "-m", "support.two_processes", folder)
    expected = load_file(one / "0.safetensors")
    rows_fed = expected.pop("rows fed")
    for rank in (0, 1):
        found = load_file(two / f"{rank}.safetensors")
        assert found["rows fed"] < 0.7 * rows_fed  # The sampling was shared, and not repeated.
        for name, value in expected.items():
            if name.endswith("cost"):
                assert found[name].equal(value)
            else:
                assert_same(found[name], value)
    alone, shared = (json.loads((f / "run/summary.json").read_bytes()) for f in (one, two))
    assert shared["steps"] == 2 and shared["after"] == pytest.approx(alone["after"], abs=1e-4)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("temperature=0.7", "very model that scores them"),
        ("importance_sampling_level=sequence", "erases each token's credit"),
        ("deepspeed=zero3.json", "whole model in every process"),
        ("fp16=true", "overflows"),
        ("learning_rate=0.1", "Use --learning-rate"),
        ("seed=3", "Use --seed"),
        ("entropy_coef=0.1", "These can be set"),
        ("adam_beta1=0.5", "These can be set"),
        ('generation_kwargs={"top_k":1}', "very model that scores them"),
        ('chat_template_kwargs={"a":1}', "See --thinking"),
        ("reportto=none", "Did you mean 'report_to'"),
        ("report_to=nowhere", "TRL refused"),
        ("use_vllm=true", 'pip install ".[vllm]"'),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, capsys, monkeypatch, option, message):
    monkeypatch.setitem(sys.modules, "vllm", None)
    assert train(tmp_path, "grpo", *QUICK, "--trl-option", option) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run.json").exists()


def test_the_loop_and_sharded_models_refuse_several_processes(monkeypatch):
    monkeypatch.setenv("ACCELERATE_USE_FSDP", "true")
    with pytest.raises(CourseError, match="whole model in every process"):
        train_with_trl(make_config("grpo").build())
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(CourseError, match="runs in one process"):
        make_config("grpo", trainer="loop")


def test_metrics_reach_tensorboard(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    assert (
        train(tmp_path, "ppo", *QUICK, "--steps", 2, "--trl-option", "report_to=tensorboard") == 0
    )
    [events] = (tmp_path / "logs").rglob("events.*")
    logged = EventAccumulator(str(events)).Reload().Scalars("train/value_loss")
    rows = map(json.loads, (tmp_path / "metrics.jsonl").read_bytes().splitlines())
    assert [e.value for e in logged] == pytest.approx([row["value_loss"] for row in rows])


def test_activation_checkpointing_changes_no_gradient():
    expected, _ = gradients(teaching_loop, ArithmeticChains(4), GRPO(), SETTINGS)
    found, _ = gradients(
        lambda learner: train_with_trl(learner, activation_checkpointing=True),
        ArithmeticChains(4),
        GRPO(),
        SETTINGS,
    )
    assert_same(found, expected)


def test_completions_come_from_trls_vllm_client(monkeypatch):
    """A stand-in answers as TRL's client does. vLLM itself is not run."""
    calls = []

    class StandIn:
        def __init__(self, model, max_completion_length, generation_kwargs, **settings):
            self.arguments = model, max_completion_length, generation_kwargs["stop_token_ids"]
            assert max_completion_length < settings["max_model_length"] <= 4096

        def sync_weights(self):
            calls.append("sync")

        def generate(self, prompts, **_):
            model, limit, ends = self.arguments
            drawn = sample(model, prompts, limit, ends, seed=1)
            calls.append(drawn)
            completions = [t[m].tolist() for t, m in zip(drawn.tokens, drawn.mask, strict=True)]
            rounded = [p[m, None] - 0.01 for p, m in zip(drawn.logprobs, drawn.mask, strict=True)]
            return prompts, completions, [p.tolist() for p in rounded], None, None

    monkeypatch.setattr("trl.trainer.grpo_trainer.VLLMGeneration", StandIn)
    learner = Learner(ArithmeticChains(4), nudged_policy(), GRPO(), SETTINGS)
    seen = record_gradients(learner.optimizer, learner.policy)
    train_with_trl(learner, use_vllm=True)
    (sync, drawn), [episodes] = calls, learner.context.sampled
    assert sync == "sync" and episodes.tokens.equal(drawn.tokens) and seen[0].norm() > 0
    torch.testing.assert_close(episodes.logprobs, (drawn.logprobs - 0.01) * drawn.mask)
    assert learner.policy.engine is None


def test_the_ten_lines_add_token_credit_to_a_plain_trl_script(chat_model, tmp_path, monkeypatch):
    page = (ROOT / "docs/your-trl-script.md").read_text("utf-8")
    ten_lines, script = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len([line for line in ten_lines.splitlines() if line]) <= 10
    monkeypatch.chdir(tmp_path)
    script = script.replace("Qwen/Qwen3-0.6B", chat_model.as_posix())
    script = script.replace("text.count(", "len(set(text)) + text.count(")  # Random text must vary.

    def adapter_after(source):
        names = {}
        torch.manual_seed(0)
        exec(source, names)
        return torch.cat(
            [p.flatten() for p in names["trainer"].model.parameters() if p.requires_grad]
        )

    stock = adapter_after(ten_lines + script.replace("= TokenCreditTrainer(", "= GRPOTrainer("))
    uniform = adapter_after(ten_lines + script.replace("0.98**", "1.0**"))
    torch.testing.assert_close(uniform, stock, atol=2e-5, rtol=0)
    assert (adapter_after(ten_lines + script) - stock).abs().max() > 1e-4
