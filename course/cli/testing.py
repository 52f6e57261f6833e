"""`course test`, in its three sizes. No test is in more than one."""

import os
import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from course.cli.folders import find_root
from course.plumbing.profiles import SMALL_PRETRAINED_MODEL, pretrained_model

Stage = tuple[list[str], dict[str, str]]  # pytest's arguments, and variables of the environment.

# A file stays in one worker: its tests share fixtures, and a notebook's cells share a kernel.
PYTEST = ["-m", "pytest", "-q", "-n", "auto", "--maxprocesses", "4", "--dist", "loadscope"]
NBVAL = ["--nbval-lax", "--nbval-current-env"]
OFFLINE, SMOKE = {"HF_HUB_OFFLINE": "1"}, {"COURSE_PROFILE": "smoke"}


def test(arguments: Namespace) -> int:
    """Run the quick tests, which need no network."""
    from course.delivery.authoring.rehearsals import write_rehearsals

    root = find_root()
    # There is a worker for each core, so further threads would only wait for each other.
    common = os.environ | {"OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.size != "quick":
            write_rehearsals(root, Path(scratch))
        codes = [
            subprocess.call([sys.executable, *PYTEST, *options], cwd=root, env=common | variables)
            for options, variables in _stages(arguments.size, root, Path(scratch))
        ]
    return int(any(codes))


def _stages(size: str, root: Path, rehearsals: Path) -> list[Stage]:
    solved, blank = ([*NBVAL, str(rehearsals / kind)] for kind in ("solved", "blank"))
    moving = {"PYTHONSTARTUP": str(root / "tests/support/move_every_widget.py")}
    # Naming a model turns on the sections that train a pretrained one.
    pretrained = {"COURSE_MODEL": pretrained_model(default=SMALL_PRETRAINED_MODEL)}
    return {
        "quick": [(["-m", "not slow and not weekly"], OFFLINE | SMOKE)],
        "slow": [
            (["-m", "slow and not weekly"], SMOKE),
            (solved, OFFLINE | {"COURSE_PROFILE": "cpu"}),
            (blank, OFFLINE | SMOKE | moving | {"COURSE_MODEL": ""}),
        ],
        "weekly": [(["-m", "weekly"], SMOKE), (blank, SMOKE | pretrained)],
    }[size]
