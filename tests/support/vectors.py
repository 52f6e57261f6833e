"""Outputs of other people's code, to compare ours with."""

import json
import os
from pathlib import Path

import torch

from support.commands import ROOT


def vectors(name):
    folder = Path(os.environ.get("COURSE_REFERENCE_DIR") or ROOT / "tests/reference")
    return json.loads((folder / f"{name}.json").read_bytes())


def doubles(values):
    return torch.tensor(values, dtype=torch.float64)


def assert_matches(found, expected, tolerance=1e-5):
    torch.testing.assert_close(found.detach().double(), doubles(expected), atol=tolerance, rtol=0)
