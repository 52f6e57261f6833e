"""Run the `course` command, and read what it leaves."""

import json
import subprocess
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file

from course.cli import main

ROOT = Path(__file__).parents[2]
COURSE = [sys.executable, "-m", "course"]


def course(*arguments, **options):
    return subprocess.run(
        [*COURSE, *map(str, arguments)], capture_output=True, text=True, **options
    )


QUICK = ["--task-option", "length=3", "--eval-problems", "16", "--prompts", "2"]


def train(out, *arguments):
    return main(["train", *map(str, arguments), "--out", str(out)])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def summary_of(folder):
    return json.loads((folder / "summary.json").read_bytes())


def assert_same_run(first, second):
    weights = [load_file(folder / "checkpoint.safetensors") for folder in (first, second)]
    torch.testing.assert_close(*weights, atol=0, rtol=0)
    assert summary_of(first) | {"seconds": 0} == summary_of(second) | {"seconds": 0}
    lines = (second / "metrics.jsonl").read_text("utf-8").splitlines()
    assert [json.loads(line)["step"] for line in lines] == [
        *range(1, summary_of(first)["steps"] + 1)
    ]
