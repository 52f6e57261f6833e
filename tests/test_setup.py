import importlib.util
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support.commands import ROOT


@pytest.fixture
def installer(tmp_path, monkeypatch):
    """run.py in a scratch folder, with its calls to pip recorded and not made."""
    for name in ("run.py", "requirements.lock", "requirements-teach.lock", "pyproject.toml"):
        (tmp_path / name).write_bytes((ROOT / name).read_bytes())
    spec = importlib.util.spec_from_file_location("installer", tmp_path / "run.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.calls, module.failing = [], {"nvidia-smi"}

    def succeeds(command, quiet=False):
        module.calls.append(command)
        started = command[0] != str(module.PYTHON) or module.PYTHON.exists()
        return started and not module.failing & set(command)

    def create(folder, **options):
        module.PYTHON.parent.mkdir(parents=True)
        module.PYTHON.touch()

    monkeypatch.setattr(module, "succeeds", succeeds)
    monkeypatch.setattr(module.venv, "create", create)
    return module


def test_an_unfinished_install_starts_again_and_a_new_lock_reinstalls(installer):
    installer.failing.add("-r")
    with pytest.raises(SystemExit, match="Run this again"):
        installer.install()
    assert not installer.is_installed()
    (installer.VENV / "half_a_package").touch()
    installer.failing.remove("-r")
    installer.install()
    assert installer.is_installed() and not (installer.VENV / "half_a_package").exists()
    installer.LOCK.write_text("torch==9.0.0\n", "utf-8")
    assert not installer.is_installed()


@pytest.mark.skipif(
    sys.platform != "linux", reason="only Linux has two builds of torch on one index"
)
@pytest.mark.parametrize(
    ("failing", "cpu_build"),
    [({"nvidia-smi"}, True), (set(), False), ({"nvidia-smi", "--dry-run"}, False)],
)
def test_the_cpu_build_is_chosen_without_a_gpu_if_it_is_offered(installer, failing, cpu_build):
    installer.failing = failing
    installer.install()
    [command] = [call for call in installer.calls if "-r" in call]
    assert command[-1].endswith("+cpu") == cpu_build


def test_only_an_instructors_command_installs_the_teach_extra(installer):
    installer.install()
    assert not installer.lacks_teach_extra(["lab"]) and not installer.lacks_teach_extra(["test"])
    assert installer.lacks_teach_extra(["mark", "1", "folder"])
    installer.failing.add("-c")
    with pytest.raises(SystemExit, match="Run this again"):
        installer.install_teach_extra()
    assert installer.is_installed() and installer.lacks_teach_extra(["book"])
    installer.failing.remove("-c")
    installer.install_teach_extra()
    assert installer.is_installed() and not installer.lacks_teach_extra(["test", "--slow"])


def test_the_lock_satisfies_the_projects_ranges():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    students, instructors = (
        (ROOT / name).read_text("utf-8")
        for name in ("requirements.lock", "requirements-teach.lock")
    )
    assert "nbgrader" not in students and "sphinx" not in students
    lines = (students + instructors).splitlines()
    locked = dict(line.split(" ;")[0].split("==") for line in lines if not line.startswith("#"))
    del project["optional-dependencies"]["reasoning-gym"]  # It pins its own dependencies.
    for wanted in map(
        Requirement, sum(project["optional-dependencies"].values(), project["dependencies"])
    ):
        assert wanted.specifier.contains(locked[canonicalize_name(wanted.name)])


@pytest.mark.parametrize(
    ("python", "system", "machine", "words"),
    [
        ((3, 10), "linux", "x86_64", "3.11 to 3.14"),
        ((3, 15), "linux", "x86_64", "no torch 2.13 for Python 3.15"),
        ((3, 12), "darwin", "x86_64", "Intel Macs"),
    ],
)
def test_a_platform_without_torch_is_told_so(installer, python, system, machine, words):
    assert words in installer.why_unsupported(python, system, machine)
    assert installer.why_unsupported((3, 14), "darwin", "arm64") is None
