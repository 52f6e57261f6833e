"""A chapter's own source holds the one copy of each answer.

Checks and solved files come from it.
"""

import ast
import inspect
import linecache
import re
import symtable
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from types import ModuleType
from typing import Any

from course.chapters.contents import SOURCES
from course.errors import CourseError
from course.plumbing.files import MATERIAL

SOLVED_FILES = MATERIAL / "solutions"
_MARKS = re.compile(r"^ *(@checked|### (BEGIN|END) SOLUTION)\n", re.MULTILINE)
_EXPORTED = re.compile(r'^# %% tags=\[.*"export".*\n((?s:.*?))(?=^# %%)', re.MULTILINE)


def find_solved_files() -> None:
    """Last on the path, so that `import grpo` finds the student's own file if there is one."""
    if str(SOLVED_FILES) not in sys.path:
        sys.path.append(str(SOLVED_FILES))


def is_definition(statement: ast.stmt) -> bool:
    """What an exercise may rely on, and is quick to run: no experiment is."""
    if isinstance(statement, ast.Assign):
        return ast.unparse(statement.targets[0]).isupper()
    return isinstance(statement, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)


def _lines(statement: Any) -> slice:
    first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])
    return slice(first - 1, statement.end_lineno)


@cache
def _definitions(chapter: str) -> list[tuple[str, str]]:
    [path] = (p for p in MATERIAL.glob(SOURCES) if p.stem.partition("_")[2] == chapter)
    source = _MARKS.sub("", path.read_text("utf-8-sig"))
    lines = source.splitlines(keepends=True)
    statements = filter(is_definition, ast.parse(source).body)
    return [(getattr(s, "name", ""), "".join(lines[_lines(s)])) for s in statements]


@cache
def solved(chapter: str) -> ModuleType:
    """Everything that a chapter defines, with its exercises solved.

    It is named without its number.
    """
    find_solved_files()
    module = sys.modules[f"solved_{chapter}"] = ModuleType(f"solved_{chapter}")
    exec("".join(text for _, text in _definitions(chapter)), vars(module))
    return module


def mistaken(chapter: str, name: str, edits: Sequence[str]) -> Any:
    """A solved function or class, with a bug planted. `edits` are old and new texts in turn."""
    text = dict(_definitions(chapter))[name]
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        if old not in text:
            raise CourseError(f"{name} no longer holds '{old}'. Bring its check up to date.")
        text = text.replace(old, new)
    scope = dict(vars(solved(chapter)))
    exec(text, scope)
    return scope[name]


def exported_file(source: str) -> str:
    """The cells that are tagged "export", as a file of their own."""
    cells = [_MARKS.sub("", cell).strip() for cell in _EXPORTED.findall(source)]
    if "def main(" in cells[-1]:
        cells.append('if __name__ == "__main__":\n    main()')
    text = "\n\n\n".join(cells) + "\n"
    return re.sub(r"(?m)^(from .*\n)\n(?=\n[A-Z])", r"\1", text)  # One blank line after imports.


def with_own_pieces(solved_file: str, own: Mapping[str, Any]) -> str:
    """That file, with the student's pieces in place of those of the same names."""
    lines = solved_file.splitlines(keepends=True)
    known = set(symtable.symtable(solved_file, "solved", "exec").get_identifiers())
    replaced = []
    for statement in ast.parse(solved_file).body:
        if (name := getattr(statement, "name", "")) in own:
            replaced.append((_lines(statement), _with_helpers(inspect.unwrap(own[name]), known)))
    for place, text in reversed(replaced):
        lines[place] = [text]
    return "".join(lines)


def _functions_of(piece: Any) -> list[Any]:
    parts = vars(piece).values() if isinstance(piece, type) else [piece]
    return [inspect.unwrap(part) for part in parts if inspect.isfunction(part)]


def _source_of(piece: Any) -> str:
    """`inspect` cannot find a notebook's class, but its methods know their cell."""
    if not isinstance(piece, type):
        return inspect.getsource(piece)
    lines = linecache.getlines(_functions_of(piece)[0].__code__.co_filename)
    statements = ast.parse("".join(lines)).body
    *_, last = (s for s in statements if getattr(s, "name", "") == piece.__name__)
    return "".join(lines[_lines(last)])


def _with_helpers(function: Any, known: set[str]) -> str:
    """Its source, after that of anything of the student's own that it uses."""
    text = _MARKS.sub("", _source_of(function))
    scope = _functions_of(function)[0].__globals__
    before = []
    for name in sorted(_globals_read(symtable.symtable(text, "piece", "exec")) - known):
        if name not in scope:
            continue
        known.add(name)
        value = scope[name]
        if inspect.ismodule(value):
            before.append(f"import {value.__name__} as {name}\n")
        elif inspect.isfunction(value) and value.__module__ == "__main__":
            before.append(_with_helpers(value, known))
        elif inspect.isroutine(value) or inspect.isclass(value):
            before.append(f"from {value.__module__} import {value.__name__} as {name}\n")
        elif isinstance(value, int | float | str | tuple | list | dict | re.Pattern):
            before.append(f"{name} = {value!r}\n")
        else:
            raise CourseError(
                f"Your `{function.__name__}` uses the notebook's `{name}`, which the file will not "
                "have. Use the function's own arguments."
            )
    return "\n\n".join([*before, text.rstrip("\n") + "\n"])


def _globals_read(table: symtable.SymbolTable) -> set[str]:
    own = {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
    return own.union(*map(_globals_read, table.get_children()))
