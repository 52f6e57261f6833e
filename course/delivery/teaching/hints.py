"""What a student may be told of a hidden test's failure: its own hint, and nothing else.

The error's message will not do. The student's code can write it, and can read the test.
"""

import ast
import builtins
import re

_PLACEHOLDER = r"([\w .-]{1,40}?)"


def hint_for(failure: str, test: str, handout: str) -> str:
    """A hint may be filled in with a small number, or with words that are in the handout."""

    def shown(value: str) -> str:
        return value if re.fullmatch("[0-9]{1,3}", value) or value in handout else "…"

    for parts in _hints_in(test):
        if match := re.search(_PLACEHOLDER.join(map(re.escape, parts)) + r"\Z", failure):
            values = [*map(shown, match.groups()), ""]
            return "".join(part + value for part, value in zip(parts, values, strict=True))
    kind = failure.partition(":")[0]
    is_pythons = kind != "AssertionError" and kind.endswith("Error") and hasattr(builtins, kind)
    return f"A hidden test ended in {kind}." if is_pythons else "A hidden test failed."


def _hints_in(test: str) -> list[list[str]]:
    """Each message of an `assert` or `expect`, cut at its placeholders. The longest come first."""
    nodes = list(ast.walk(ast.parse(test)))
    messages = [node.msg for node in nodes if isinstance(node, ast.Assert) and node.msg]
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        if ast.unparse(call.func).endswith("expect"):
            messages += [*call.args[2:3], *(k.value for k in call.keywords if k.arg == "hint")]
    names = {message.id for message in messages if isinstance(message, ast.Name)}
    for assignment in (node for node in nodes if isinstance(node, ast.Assign)):
        if ast.unparse(assignment.targets[0]) in names:
            messages.append(assignment.value)
    hints = [parts for message in messages if any(parts := _parts(message))]
    return sorted(hints, key=lambda parts: -len("".join(parts)))


def _parts(message: ast.expr) -> list[str]:
    parts = [""]
    for piece in message.values if isinstance(message, ast.JoinedStr) else [message]:
        if isinstance(piece, ast.Constant):
            parts[-1] += str(piece.value)
        else:
            parts.append("")
    return parts
