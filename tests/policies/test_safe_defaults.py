"""What must be right the first time that a pretrained model meets a GPU, tested without one."""

import os
import subprocess
from types import SimpleNamespace

import pytest
import torch
from accelerate.state import AcceleratorState
from support.chat_models import save_chat_model
from transformers import AutoTokenizer, GenerationConfig, PreTrainedModel

from course.cli import drivers
from course.cli.parser import make_parser
from course.credit.episode_level.grpo import GRPO
from course.episodes import concatenate
from course.policies import load_language_policy
from course.rewards.generative import GenerativeVerifier
from course.tasks import ArithmeticChains, Outcome, WordProblems
from course.training import Learner, Settings
from course.training.evaluation import summarise
from course.training.trl_trainer import trainer_of


def test_no_model_asks_the_hub_for_kernels(monkeypatch):
    from transformers.integrations.hub_kernels import _kernels_enabled

    assert not _kernels_enabled()
    monkeypatch.setenv("USE_HUB_KERNELS", "YES")
    asked = []
    monkeypatch.setattr(PreTrainedModel, "set_use_kernels", lambda _, on, *a: asked.append(on))
    load_language_policy(), GenerativeVerifier()
    assert asked == [False, False]


def test_a_base_model_stops_at_its_templates_end_of_turn(tmp_path):
    save_chat_model(tmp_path, eos_token_id=0)
    AutoTokenizer.from_pretrained(tmp_path, eos_token="<|endoftext|>").save_pretrained(tmp_path)
    assert GenerationConfig.from_pretrained(tmp_path).eos_token_id == 0
    policy, task = load_language_policy(tmp_path), WordProblems()
    [question] = task.problems(1, 0)
    end_of_turn = policy.tokenizer.convert_tokens_to_ids("<|im_end|>")
    assert policy.end_ids == [0, end_of_turn]
    replayed = policy.replay(task, question, [task.solution(question)])
    assert replayed.tokens[0, -1] == end_of_turn and replayed.success.all()


def test_a_completion_that_reaches_the_limit_is_graded_as_cut_off(chat_model):
    policy, task = load_language_policy(chat_model), WordProblems()
    [question] = task.problems(1, 0)
    text = f"So far she has {question.answer}"
    assert policy.replay(task, question, [text, policy.encode(text)]).rewards.tolist() == [1, 0]


@pytest.mark.parametrize("mixed", ["bf16", "fp16"])
def test_accelerates_own_settings_leave_the_precision_alone(monkeypatch, mixed):
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", mixed)
    learner = Learner(ArithmeticChains(2), load_language_policy(), GRPO(), Settings(steps=1))
    seen = set()
    layer = learner.policy.model.get_decoder().layers[0].mlp
    layer.register_forward_hook(lambda module, inputs, output: seen.add(output.dtype))
    try:
        trainer_of(learner).train()
    finally:
        AcceleratorState._reset_state(reset_partial_state=True)
    assert seen == {torch.float32}


@pytest.mark.parametrize(
    ("driver", "cuda", "advice"),
    [
        (None, "13.0", ["No NVIDIA GPU"]),
        ("NVIDIA-SMI has failed", "13.0", ["finds no GPU"]),
        ("550.54.15", "13.0", ["550, is too old", "needs 580", "--torch-backend auto"]),
        ("470.82", "13.0", ["too old for any build"]),
        ("580.65", None, ["built for the CPU", "--reinstall-package torch"]),
        ("580.65", "13.0", ["new enough"]),
    ],
)
def test_the_doctor_tells_an_old_driver_from_no_gpu(monkeypatch, driver, cuda, advice):
    monkeypatch.setattr(drivers.shutil, "which", lambda name: driver and name)
    monkeypatch.setattr(subprocess, "run", lambda *a, **k: SimpleNamespace(stdout=driver))
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setattr(os, "environ", {})
    assert all(words in drivers.why_no_cuda() for words in advice)


def test_an_option_keeps_its_letter_case():
    options = ['keywords=["So"]', "whiten=False", "judge=Org/Model"]
    flags = [word for option in options for word in ("--method-option", option)]
    parsed = make_parser().parse_args(["train", "grpo", "--out", "x", *flags]).method_option
    assert parsed == [("keywords", ["So"]), ("whiten", False), ("judge", "Org/Model")]


def test_outcomes_may_name_different_parts_of_the_reward(tiny):
    numbers = iter((1, 2, 3))

    class Uneven(ArithmeticChains):
        def grade(self, problem, completion):
            return Outcome(0.0, False, parts={str(number := next(numbers)): number})

    task = Uneven(2)
    [chain] = task.problems(1, 0)
    batches = [tiny.replay(task, chain, completions) for completions in (["", ""], [""])]
    means = summarise(concatenate(batches))
    assert [means[f"reward/{n}"] for n in (1, 2, 3)] == [1, 2, 3]
