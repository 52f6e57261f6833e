"""A sandbox for students' code: bubblewrap on Linux, and the system's own on macOS.

Inside there is a read-only Python environment and one empty folder. Nothing else of the machine's
files is there, and none of its variables or network.
"""

import os
import shutil
import site
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from course.plumbing.files import PACKAGE

LINUX_LIBRARIES = (
    *("/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64"),
    *("/etc/ld.so.cache", "/etc/alternatives", "/sys/devices/system/cpu"),
)
MAC_LIBRARIES = (
    *("/bin", "/usr/bin", "/usr/lib", "/usr/share", "/System/Library", "/private/var/db/dyld"),
    *("/System/Volumes/Preboot/Cryptexes", "/opt/homebrew/Cellar", "/usr/local/Cellar"),
)
MAC_RULES = """(version 1)
(deny default)
(allow process-exec process-fork ipc-posix-sem file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.")
  (sysctl-name-prefix "kern.os") (sysctl-name "kern.hostname" "kern.version" "kern.usrstack64"))
(allow file-read* (literal "/" "/dev/random" "/dev/urandom"))
(allow file-read* file-write* (literal "/dev/null") (subpath (param "FOLDER")))
"""


def sandboxed(command: list[str], folder: Path) -> tuple[list[str], dict[str, str]]:
    """The command that runs `command` with `folder` as its home, and its whole environment."""
    if sys.platform == "darwin":
        home = str(folder.resolve())
        wrapper = _seatbelt(home)
    else:
        home = "/tmp"
        wrapper = _bubblewrap(folder, home)
    # Only the package is there, and not the clone around it.
    modules = [str(PACKAGE.parent), *_user_packages()]
    environment = {"HOME": home, "TMPDIR": home, "USER": "student", "PYTHONUTF8": "1"}
    environment |= {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    environment |= {"PYTHONPATH": os.pathsep.join(modules)}
    return [*wrapper, *command], environment


@cache
def why_no_sandbox() -> str:
    """Empty if the course can be imported in one."""
    if sys.platform not in ("linux", "darwin"):
        return "This system has none that the course can use. On Windows, mark inside WSL."
    if sys.platform == "linux" and not shutil.which("bwrap"):
        return "Install bubblewrap, as with `sudo apt install bubblewrap`."
    with tempfile.TemporaryDirectory() as folder:
        command, environment = sandboxed([sys.executable, "-c", "import course"], Path(folder))
        tried = subprocess.run(command, env=environment, cwd=folder, capture_output=True)
    if not tried.returncode:
        return ""
    said = tried.stderr.decode(errors="replace").strip()[-300:]
    advice = (
        " bubblewrap needs user namespaces, which a container may forbid, and Ubuntu allows only "
        "to a program with an AppArmor profile."
    )
    return f"It would not start: {said}." + advice * (sys.platform == "linux")


def _user_packages() -> list[str]:
    return [site.getusersitepackages()] if site.ENABLE_USER_SITE else []


def _python_environment() -> list[str]:
    """Not whole prefixes, as one may be a home folder or the clone."""
    programs = [Path(sys.executable), Path(sys.executable).resolve()]
    prefixes = {Path(sys.prefix), Path(sys.base_prefix), *(p.parent.parent for p in programs)}
    parts = ("bin", "lib", "lib64", "pyvenv.cfg", "Python", "Resources")
    paths = [*(prefix / part for prefix in prefixes for part in parts), PACKAGE]
    return sorted([*(str(path) for path in paths if path.exists()), *_user_packages()])


def _bubblewrap(folder: Path, home: str) -> list[str]:
    command = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent"]
    command += ["--new-session", "--cap-drop", "ALL"]  # Or root could make a mount writable.
    command += ["--proc", "/proc", "--dev", "/dev", "--bind", str(folder), home, "--chdir", home]
    for path in dict.fromkeys([*LINUX_LIBRARIES, *_python_environment()]):
        command += ["--ro-bind-try", path, path]
    return [*command, "--remount-ro", "/"]


def _seatbelt(home: str) -> list[str]:
    """Paths go in as parameters, so that none needs quoting."""
    readable = [str(Path(path).resolve()) for path in (*MAC_LIBRARIES, *_python_environment())]
    rules = "".join(f'(allow file-read* (subpath (param "R{i}")))\n' for i in range(len(readable)))
    rules += '(allow file-read-data (literal (param "CLONE")))'  # Python lists it to find `course`.
    parameters = {"FOLDER": home, "CLONE": str(PACKAGE.parent.resolve())}
    parameters |= {f"R{i}": path for i, path in enumerate(readable)}
    defined = [f"-D{name}={value}" for name, value in parameters.items()]
    return ["/usr/bin/sandbox-exec", *defined, "-p", MAC_RULES + rules]
