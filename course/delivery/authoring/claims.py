"""Take out of a chapter's code what is there only for our tests: its claims, and smaller sizes.

A claim is an `assert`, or a block under `if profile.full_size`.
`profile.size(A, smoke=B)` becomes A.
"""

import ast
import re


def _is_claim(node: ast.AST) -> bool:
    if isinstance(node, ast.If) and "profile.full_size" in ast.unparse(node.test):
        return not node.orelse
    if isinstance(node, ast.For | ast.If):
        return all(map(_is_claim, node.body + node.orelse))
    return isinstance(node, ast.Assert)


def without_claims(code: str) -> str:
    claims = [n for n in ast.walk(ast.parse(code)) if isinstance(n, ast.stmt) and _is_claim(n)]
    gone = {line for n in claims for line in range(n.lineno, (n.end_lineno or 0) + 1)}
    kept = "\n".join(line for i, line in enumerate(code.split("\n"), 1) if i not in gone)
    return re.sub(r"\n{4,}", "\n\n\n", kept).strip("\n") if gone else code


def at_full_size(code: str) -> str:
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "profile.size":
            call, full = (ast.get_source_segment(code, part) or "" for part in (node, node.args[0]))
            # `*profile.size((), smoke=...)` passes no argument at full size.
            shorter = re.sub(rf"(,\s*)?\*{re.escape(call)}", "", code) if full == "()" else code
            return at_full_size(shorter.replace(call, full))
    return re.sub(r"^profile = (begin_chapter\(.+\))$", r"\1;", code, flags=re.MULTILINE)
