"""Which files a user's code imports, so that no saved result outlives an edit to any of them."""

import ast
import site
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

_LIBRARIES = [
    *(Path(folder).resolve() for folder in (*site.getsitepackages(), site.getusersitepackages())),
    Path(ast.__file__).resolve().parent,
    Path(__file__).resolve().parents[1],
]


def is_users(file: Path) -> bool:
    """Whether it is neither Python's, an installed package's nor the course's."""
    return file.is_absolute() and not any(map(file.resolve().is_relative_to, _LIBRARIES))


def with_helpers(files: Iterable[Path]) -> list[Path]:
    """The files, and then all that they import of the user's own, even from inside a function."""
    found = list(dict.fromkeys(files))
    roots = [*(file.parent for file in found), *(Path(entry).resolve() for entry in sys.path)]
    roots = list(filter(is_users, roots))
    for file in found:  # It grows as it is read.
        for level, parts in _imports(file):
            for root in file.parents[level - 1 : level] if level else roots:
                found += [h for h in _files_of(root, parts) if h not in found and is_users(h)]
    return found


def _imports(file: Path) -> Iterator[tuple[int, list[str]]]:
    """The number of leading dots, and the parts of the dotted name."""
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError:  # Running the file will say so.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = node.module.split(".") if node.module else []
            yield from ((node.level, [*package, alias.name]) for alias in node.names)


def _files_of(root: Path, parts: list[str]) -> Iterator[Path]:
    for part in parts:
        root /= part
        yield from filter(Path.is_file, (root / "__init__.py", root.with_name(f"{part}.py")))
