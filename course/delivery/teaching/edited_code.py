"""What a student has added to a cell of code, and what in it is really prose. Nothing is run."""

import ast
import re
from collections.abc import Iterator
from functools import cache

from IPython.core.inputtransformer2 import TransformerManager

from course.delivery.teaching.submissions import ID_LINE


def added_statements(theirs: str, ours: str) -> Iterator[str]:
    """All that is new in one of our cells, unless it would change a name that we gave."""
    source = ID_LINE.sub("", theirs).strip()
    if (statements := _parsed(source)) is None:  # Its imports, at least, may be sound.
        source = "\n".join(re.findall(r"^(?:import|from) [\w., ]+$", source, re.MULTILINE))
        statements = _parsed(source) or []
    lines = source.split("\n")
    for statement in statements:
        text = "\n".join(lines[statement.lineno - 1 : statement.end_lineno])
        if f"\n{text}\n" not in f"\n{ours}\n" and not _names_bound(statement) & _given_names(ours):
            yield ast.unparse(statement)


@cache
def _given_names(source: str) -> set[str]:
    return {name for statement in _parsed(source) or [] for name in _names_bound(statement)}


def prose_in(source: str) -> str:
    """The cell itself, if it is nothing but sentences, comments or strings. Otherwise ""."""
    statements = _parsed(source)
    if statements is None:
        return "" if re.search(r"^\s*(?:def|import|return|for) |\w = ", source, re.M) else source
    if not statements:  # Code that has been commented out is still code.
        return "" if _parsed(re.sub(r"^\s*#+ ?", "", source, flags=re.M)) else source
    values = [getattr(getattr(s, "value", None), "value", None) for s in statements]
    is_text = all(isinstance(s, ast.Expr) for s in statements)
    return source if is_text and all(isinstance(value, str) for value in values) else ""


def _parsed(source: str) -> list[ast.stmt] | None:
    has_magic = re.search(r"^\s*[%!]", source, re.MULTILINE)  # IPython's own parser is slow.
    try:
        return ast.parse(TransformerManager().transform_cell(source) if has_magic else source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _names_bound(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}
