"""What can be checked of a GPU without one."""

import json
import subprocess
import sys

import pytest
import torch
from support.commands import ROOT

from course.credit import METHODS
from course.policies import LanguagePolicy, load_language_policy, teachers
from course.policies.reward_models import make_prm
from course.tasks import WordProblems


@pytest.mark.slow
def test_every_method_for_text_trains_on_a_second_device(chat_model):
    command = [sys.executable, ROOT / "tests/support/second_device.py", chat_model]
    done = subprocess.run(command, capture_output=True, text=True)
    assert not done.returncode, done.stderr[-3000:]
    found = json.loads(done.stdout.splitlines()[-1])
    assert found["notices"] and not found["faults"]
    for_tables = {name for name, kind in METHODS.items() if kind.default_task in ("team", "search")}
    assert METHODS.keys() - for_tables - set(found["trained"]) == {"oracle"}


def test_a_named_teacher_is_loaded_on_the_students_kind_of_device(chat_model, monkeypatch):
    student, asked = load_language_policy(chat_model), []
    monkeypatch.setattr(LanguagePolicy, "device", torch.device("cuda", 1))
    monkeypatch.setattr(
        teachers, "load_language_policy", lambda name, device: asked.append(device) or student
    )
    teachers.make_teacher("a/teacher", WordProblems(), student)
    assert asked == ["cuda"]


def test_making_a_model_leaves_the_gpus_seeds_alone(monkeypatch):
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda _: pytest.fail("It seeded CUDA."))
    make_prm(load_language_policy(lora_layers="last_mlp"))
