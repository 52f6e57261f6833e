"""What is handed out, and the figures in the exam's answers."""

import itertools
import re

import pytest
import torch
from support.commands import ROOT, course

from course.delivery.authoring.build import check
from course.functional import gae, grpo_advantages

SECRET = re.compile(r"BEGIN (?:SOLUTION|HIDDEN TESTS)\n(.*?)### END", re.DOTALL)


def test_the_export_has_no_answer_and_no_hidden_test(tmp_path):
    assert course("export", tmp_path, cwd=ROOT).returncode == 0
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    exported = b"".join(path.read_bytes() for path in files).decode(errors="replace")
    secrets = (ROOT / "teaching/exam_answers.md").read_text("utf-8").splitlines()
    for path in ROOT.glob("teaching/assignments/**/*.py"):
        secrets += "".join(SECRET.findall(path.read_text("utf-8"))).splitlines()
    telling = [line.strip("# ") for line in secrets if len(line) > 70]
    assert len(telling) > 80 and [line for line in telling if line in exported] == []
    check(tmp_path)
    assert (tmp_path / "run.py").exists() and (tmp_path / "course/data/map.csv").exists()
    tests = [{p.relative_to(root) for p in root.glob("tests/**/*.py")} for root in (ROOT, tmp_path)]
    assert tests[0] - tests[1] == {
        p for p in tests[0] if p.is_relative_to("tests/delivery/teaching")
    }
    assert "holds other files" in course("export", tmp_path, cwd=ROOT).stderr


def test_the_exams_figures_are_the_librarys():
    won = torch.ones(1)
    true, critic = torch.tensor([[0.4, 0.9, 0.3]]), torch.tensor([[0.4, 0.5, 0.5]])
    mask = torch.ones(1, 3)
    rewards = torch.tensor(list(itertools.product([0.0, 1.0], repeat=4)))
    likelihoods = (0.8 * rewards + 0.2 * (1 - rewards)).prod(dim=1)
    centred = rewards - rewards.mean(dim=1, keepdim=True)
    student = torch.tensor([0.8, 0.2])
    figures = [
        0.8 * 0.2,
        likelihoods @ (centred * (rewards - 0.8)).mean(dim=1) / 0.16,
        *gae(won, true, mask, lam=0)[0],
        *gae(won, critic, mask, lam=0)[0],
        *gae(won, critic, mask, lam=1)[0],
        *(p**4 + (1 - p) ** 4 for p in (0.1, 0.5)),
        grpo_advantages(torch.tensor([0.1, 0, 0, 0]), [0] * 4)[0],
        *(0.25 * (0.3 - 0.5), 0.25 * (0.9 - 0.1)),
        student @ (0.5 / student).log(),
    ]
    bold = re.findall(r"\*\*(.*?)\*\*", (ROOT / "teaching/exam_answers.md").read_text("utf-8"))
    stated = [float(number) for text in bold for number in text.replace("−", "-").split(",")]
    assert stated == pytest.approx(list(map(float, figures)), rel=3e-3, abs=1e-6)
