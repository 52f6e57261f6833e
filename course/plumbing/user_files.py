"""Load a class from a file of the user's, named as in `my_file.py:MyClass`."""

import hashlib
import inspect
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from course.errors import CourseError
from course.plumbing.helpers import is_users, with_helpers

_TEMPLATES = {"method": "course arena --template my_method.py", "task": "course task my_task.py"}
_FOLDERS: dict[str, Path] = {}  # Of the latest file of each kind.
_ADDED: dict[Path, str] = {}  # The entries of `sys.path` that are our doing.


class NoSuchClass(CourseError):
    """The name is wrong, as opposed to the code that it names."""


def names_a_file(name: str) -> bool:
    return ":" in name or name.strip().lower().endswith(".py")


def short_name(name: str) -> str:
    """The class alone, if the name has a file."""
    return name.rpartition(":")[2]


def locate(name: str, kind: str = "method") -> tuple[Path, str]:
    """The file, as an absolute path, and the name of the class. Nothing is run."""
    file, _, class_name = name.strip().rpartition(":")
    if not (file and class_name.isidentifier()):
        raise NoSuchClass(
            f"'{name}' names no class or function. Write FILE:NAME, as in "
            f"my_{kind}.py:My{kind.title()}."
        )
    path = Path(file).expanduser().resolve()
    if path.suffix.lower() != ".py" or not path.is_file():
        start = f", or start one with `{_TEMPLATES[kind]}`" if kind in _TEMPLATES else ""
        raise NoSuchClass(f"{path} is not a Python file. Check the path{start}.")
    return path, class_name


def in_full(name: str, kind: str = "method") -> str:
    """With an absolute path, so that a run resumes from any folder."""
    return "{}:{}".format(*locate(name, kind))


def file_digest(name: str, kind: str = "method") -> str:
    """Of the file and the helpers that it imports."""
    files = with_helpers([locate(name, kind)[0]])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def load_definition(name: str, kind: str, fits: Callable[[Any], bool], meaning: str) -> Any:
    """Run the file afresh. It may import the files beside it."""
    path, class_name = locate(name, kind)
    _import_from(path.parent, kind)
    module = sys.modules[_module(kind)] = ModuleType(_module(kind))
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    fitting = {k: v for k, v in vars(module).items() if fits(v)}
    if class_name not in fitting:
        own = [k for k, v in fitting.items() if getattr(v, "__module__", "") == module.__name__]
        raise NoSuchClass(
            f"{path.name} has no {meaning} called {class_name}. "
            f"The file has: {', '.join(own) or 'none'}."
        )
    if inspect.isabstract(found := fitting[class_name]):
        missing = " and ".join(f"`{n}`" for n in sorted(vars(found)["__abstractmethods__"]))
        raise NoSuchClass(
            f"{class_name} in {path.name} is no {meaning} until it defines {missing}."
        )
    return found


def _import_from(folder: Path, kind: str) -> None:
    """Forget the helpers of the last file of this kind, as this one's may have the same names."""
    earlier = _FOLDERS.pop(kind, folder)
    if earlier != folder and earlier not in _FOLDERS.values():
        sys.path[:] = [entry for entry in sys.path if entry is not _ADDED.get(earlier)]
        for name, module in list(sys.modules.items()):
            file = Path(vars(module).get("__file__") or "")
            is_helper = name != "__main__" and not name.startswith(_module(""))
            if is_helper and file.is_relative_to(earlier) and is_users(file):
                del sys.modules[name]
    _FOLDERS[kind] = folder
    if str(folder) not in sys.path:
        _ADDED[folder] = str(folder)
        sys.path.append(_ADDED[folder])  # Last, so that a neighbour cannot hide a library.


def _module(kind: str) -> str:
    return f"course_users_{kind}"


def fault_in(kind: str, error: BaseException) -> str | None:
    """Where and what, in one line, if the error passed through the user's file."""
    file = getattr(sys.modules.get(_module(kind)), "__file__", None)
    if isinstance(error, SyntaxError) and file and error.filename == file:
        return f"{Path(file).name}, line {error.lineno}: {error.msg}"
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
    if not frames:
        return None
    inside = "" if frames[-1].name == "<module>" else f", in `{frames[-1].name}`"
    place = f"{Path(frames[-1].filename).name}, line {frames[-1].lineno}{inside}"
    return f"{place}: {type(error).__name__}: {error}"
