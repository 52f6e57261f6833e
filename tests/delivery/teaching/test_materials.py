"""What is handed out, and the figures in the exam's answers."""

import re

import pytest
import torch
from support.commands import ROOT, course

from course.chapters.gathering import all_exercises
from course.credit import dr_grpo_advantages, grpo_advantages, rloo_advantages
from course.delivery.authoring.build import check

SECRET = re.compile(r"BEGIN (?:SOLUTION|HIDDEN TESTS)\n(.*?)### END", re.DOTALL)


def test_the_export_has_no_answer_and_no_hidden_test(tmp_path):
    assert course("export", tmp_path, cwd=ROOT).returncode == 0
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    exported = b"".join(path.read_bytes() for path in files).decode(errors="replace")
    secrets = (ROOT / "teaching/exam_answers.md").read_text("utf-8").splitlines()
    for path in ROOT.glob("teaching/assignments/*.py"):
        secrets += "".join(SECRET.findall(path.read_text("utf-8"))).splitlines()
    telling = [line.strip("# ") for line in secrets if len(line) > 70]
    assert len(telling) > 80 and [line for line in telling if line in exported] == []
    check(tmp_path)
    assert (tmp_path / "run.py").exists() and (tmp_path / "course/data/map.csv").exists()
    tests = [{p.name for p in root.glob("tests/**/*.py")} for root in (ROOT, tmp_path)]
    assert tests[0] - tests[1] == {p.name for p in ROOT.glob("tests/delivery/teaching/**/*.py")}
    assert "holds other files" in course("export", tmp_path, cwd=ROOT).stderr


def test_the_exams_figures_are_the_librarys():
    def solve(name, *arguments):
        tensors = [torch.tensor(a) if isinstance(a, list) else a for a in arguments]
        return all_exercises()[name].solution(*tensors)

    chances, won = torch.tensor([0.8, 0.2]), torch.tensor([1.0, 0.0])
    scores = won - 0.8
    gradient = chances @ (won * scores)
    variances = [chances @ ((won - b) * scores - gradient) ** 2 for b in (0, 0.8, 0.2)]
    assert variances[2] < 1e-12
    credit = solve("step_advantages", [0.4, 0.9, 0.3], 1.0)
    errors = solve("step_advantages", [0.4, 0.5, 0.5], 1.0)[None]
    group = torch.tensor([1.0, 1, 0, 0]), torch.zeros(4, dtype=torch.long)
    rollouts = solve("advantage_variance", [0.5, 0.7], 1)[0] / 0.1**2
    returns = torch.tensor([0.9**4, 0.9**2, 0])
    figures = [
        *(gradient, *variances[:2], 0.2),
        *(*credit, *(a for lam in (0, 0.5, 1) for a in solve("gae", errors, 1.0, lam)[0])),
        *(rule(*group)[0] for rule in (grpo_advantages, dr_grpo_advantages, rloo_advantages)),
        *solve("dead_group_chance", [0.1, 0.5], 4),
        *(rollouts, rollouts * 10 / 2, *(returns - returns.mean())),
        *(0.25 * (0.3 - 0.5), 0.25 * (0.9 - 0.1)),
        *solve("promise_targets", [0.2, 0.6, 0.7], 0.0, 0.5),
    ]
    bold = re.findall(r"\*\*(.*?)\*\*", (ROOT / "teaching/exam_answers.md").read_text("utf-8"))
    stated = [float(number) for text in bold for number in text.replace("−", "-").split(",")]
    assert stated == pytest.approx(list(map(float, figures)), rel=3e-3, abs=1e-6)
