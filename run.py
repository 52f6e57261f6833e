"""Install the course into .venv if need be, then run a `course` command.

python run.py lab      open JupyterLab at chapter 00
python run.py test     run the quick tests
python run.py --help   list the other commands
"""

import hashlib
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import time
import venv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
LOCK = ROOT / "requirements.lock"
TEACH_LOCK = ROOT / "requirements-teach.lock"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
INSTALLED = VENV / "course-installed"  # Written last, and holds a digest of what was asked for.
INSTALLING = VENV / "course-installing"  # Survives only if the installer was killed.
TEACHING = VENV / "course-teaching"  # As INSTALLED, for the packages that only instructors need.


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def wanted() -> str:
    """Changes with the lock, the project's settings, and the folder's location."""
    parts = [LOCK.read_bytes(), (ROOT / "pyproject.toml").read_bytes(), os.fsencode(ROOT)]
    return hashlib.sha256(b"".join(parts)).hexdigest()


def is_installed() -> bool:
    return PYTHON.exists() and INSTALLED.exists() and INSTALLED.read_text("utf-8") == wanted()


def lacks_teach_extra(arguments: "list[str]") -> bool:
    for_instructors = arguments[:1] in (["release"], ["mark"], ["book"], ["slides"])
    needed = for_instructors or "--slow" in arguments or "--weekly" in arguments
    return needed and not (TEACHING.exists() and TEACHING.read_bytes() == TEACH_LOCK.read_bytes())


def succeeds(command: list[str], *, quiet: bool = False) -> bool:
    # Progress goes to stderr, so that the output of `bench --json` can be piped.
    output = subprocess.DEVNULL if quiet else sys.stderr
    # In another locale, pip would garble an accented folder's name in the scripts that it writes.
    settings = {"PYTHONUTF8": "1", **os.environ}
    try:
        return subprocess.call(command, stdout=output, stderr=output, cwd=ROOT, env=settings) == 0
    except OSError:
        return False


def pip(*arguments: str, quiet: bool = False) -> bool:
    return succeeds([str(PYTHON), "-m", "pip", *arguments], quiet=quiet)


def cpu_torch() -> "str | None":
    """The CPU build's name, if it suits this machine and the package index offers it."""
    # On other systems the ordinary build has no CUDA in it.
    if sys.platform != "linux" or succeeds(["nvidia-smi", "-L"], quiet=True):
        return None
    [version] = re.findall(r"^torch==([\w.]+)", LOCK.read_text("utf-8"), re.MULTILINE)
    name = f"torch=={version}+cpu"
    if pip("install", "--dry-run", "--no-deps", name, quiet=True):
        return name
    say("Your package index has no CPU build of torch, so this download is several GB.")
    say("docs/setup.md shows how to get the small one.")
    return None


def install() -> None:
    # After a kill, a package may look installed with half its files missing.
    if INSTALLING.exists() or not pip("--version", quiet=True):
        say(f"[1/3] Creating {VENV.name}")
        shutil.rmtree(VENV, ignore_errors=True)
        VENV.mkdir(exist_ok=True)
        INSTALLING.touch()
        try:
            venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
        except (subprocess.CalledProcessError, SystemExit):
            sys.exit("Python could not create .venv. On Debian or Ubuntu, install python3-venv.")
    INSTALLED.unlink(missing_ok=True)
    INSTALLING.touch()
    say("[2/3] Installing the locked packages. The first time, this takes a few minutes.")
    torch = cpu_torch()
    worked = pip("install", "-r", str(LOCK), *([torch] if torch else []))
    if worked:
        say("[3/3] Installing the course")
        worked = pip("install", "--no-deps", "--no-build-isolation", "-e", str(ROOT))
    if not worked:
        sys.exit("The installation failed: see pip's message above. Run this again to retry.")
    # An editable install leaves out the data files that pyproject.toml lists.
    if (settings := ROOT / "course" / "data" / "jupyter").exists():
        shutil.copytree(settings, VENV / "etc" / "jupyter", dirs_exist_ok=True)
    INSTALLED.write_text(wanted(), "utf-8")
    INSTALLING.unlink()


def install_teach_extra() -> None:
    say("Installing nbgrader and Sphinx, which students do not need.")
    INSTALLED.rename(INSTALLING)  # If we are killed, start again from nothing.
    worked = pip("install", "-r", str(TEACH_LOCK), "-c", str(LOCK))
    INSTALLING.rename(INSTALLED)
    if not worked:
        sys.exit("The installation failed: see pip's message above. Run this again to retry.")
    TEACHING.write_bytes(TEACH_LOCK.read_bytes())


@contextmanager
def one_installer_at_a_time() -> Iterator[None]:
    """The system releases this lock when its holder ends, however it ends."""
    with (ROOT / ".venv.lock").open("a+b") as file:
        told = False
        while True:
            try:
                if sys.platform == "win32":
                    import msvcrt

                    msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
                else:
                    import fcntl

                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except (BlockingIOError, PermissionError):
                if not told:
                    say("Waiting for another run.py to finish installing.")
                told = True
                time.sleep(1)
        yield


def why_unsupported(python: "tuple[int, int]", system: str, machine: str) -> "str | None":
    """Said at once, where pip would fail only after minutes, and less clearly."""
    version = "{}.{}".format(*python)
    if python < (3, 11):
        return f"The course needs Python 3.11 to 3.14, and this is {version}."
    if python >= (3, 15):
        return f"There is no torch 2.13 for Python {version}. Run this with Python 3.11 to 3.14."
    if system == "darwin" and machine == "x86_64":
        return (
            "There is no torch 2.13 for Intel Macs. On Apple silicon, use a Python built for "
            "arm64. Otherwise use Linux, or Colab: see docs/setup.md."
        )
    return None


def main() -> int:
    if reason := why_unsupported(sys.version_info[:2], sys.platform, platform.machine()):
        sys.exit(reason)
    try:
        if not is_installed() or lacks_teach_extra(sys.argv[1:]):
            with one_installer_at_a_time():
                if not is_installed():
                    install()
                if lacks_teach_extra(sys.argv[1:]):
                    install_teach_extra()
    except KeyboardInterrupt:
        say("\nStopped. Run the same command to install again.")
        return 130
    command = [str(PYTHON), "-m", "course", *(sys.argv[1:] or ["--help"])]
    if os.name != "nt":
        os.execv(PYTHON, command)  # Signals then reach the command itself.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows sends Ctrl-C to the command too.
    return subprocess.call(command)


if __name__ == "__main__":
    sys.exit(main())
