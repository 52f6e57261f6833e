"""The course as a package: away from the clone, in an awkward folder and a plain ASCII locale."""

import json
import os
import re
import shutil
import site
import subprocess
import sys
import venv
import zipfile

import pytest
from support.commands import ROOT

ASCII_ONLY = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.mark.weekly
@pytest.mark.skipif(os.name == "nt", reason="it uses a POSIX locale and layout")
def test_a_wheel_works_outside_the_clone(tmp_path):
    def run(*command, cwd=tmp_path):
        # pip itself cannot write a script into an accented folder in this locale.
        settings = os.environ | ({} if "pip" in command else ASCII_ONLY) | {"HF_HUB_OFFLINE": "1"}
        done = subprocess.run(command, cwd=cwd, env=settings, capture_output=True)
        assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
        return done.stdout.decode(errors="replace")

    shutil.copytree(ROOT, tmp_path / "clone", ignore=shutil.ignore_patterns(".*", "runs", "build"))
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "./clone")
    shutil.rmtree(tmp_path / "clone")
    [wheel] = tmp_path.glob("*.whl")
    packed = set(zipfile.ZipFile(wheel).namelist())
    assert not [name for name in packed if "1_baselines" in name]
    ours = {p.relative_to(ROOT).as_posix() for p in ROOT.glob("course/**/*") if p.is_file()}
    assert [name for name in ours - packed if not re.search(r"__pycache__|/\.|partial", name)] == []

    # A bare environment that borrows our dependencies, but not the hook that finds the clone.
    home = tmp_path / "mes études"
    venv.create(home / "env", symlinks=True)
    python = home / "env/bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel)
    [packages] = home.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_bytes(os.fsencode(site.getsitepackages()[0]))
    command, work = home / "env/bin/course", home / "crédit dû"

    run(command, "init", work)
    assert (work / "docs/glossary.md").exists() and len(list(work.glob("notebooks/*"))) >= 16
    shutil.copy(work / "solutions/00_start_here.ipynb", work / "notebooks")
    assert "2 of 2 exercises pass" in run(command, "progress", "00", cwd=work)
    assert "sp3o" in run(command, "methods") and "blank" in run(command, "reset", "0", cwd=work)
    chapter = ["-m", "nbconvert", "--execute", "--to", "notebook", "notebooks/00_start_here.ipynb"]
    run(python, *chapter, cwd=work)
    run(command, "train", "grpo", "--steps=2", "--eval-problems=8", "--out", "runs/à", cwd=work)
    assert json.loads((work / "runs/à/summary.json").read_bytes())["generated_tokens"] > 0
