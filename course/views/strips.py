"""Rows of coloured numbers under tokens or turns, for where the numbers themselves matter."""

from collections.abc import Mapping, Sequence
from html import escape

from torch import Tensor

from course.views.style import INK, credit_colour, signed

TOKENS_PER_LINE = 15
_CELL = "padding: 1px 3px; text-align: center; white-space: nowrap; font-size: 11px"


def credit_strip(
    tokens: Sequence[str],
    credits: Mapping[str, Tensor],
    scale: float = 1.0,
    numbered: bool = False,
    heading: str = "token",
    per_line: int = TOKENS_PER_LINE,
) -> str:
    """Rows of coloured numbers under the tokens, all on one scale."""
    values = {name: credit.tolist() for name, credit in credits.items()}
    lines = []
    # Stretch a line by one token rather than leave that token on its own.
    width = per_line + (len(tokens) % per_line == 1)
    for first in range(0, len(tokens), width):
        shown = range(first, min(first + width, len(tokens)))
        rows = [_row("turn", [_cell(str(t + 1)) for t in shown])] if numbered else []
        words = [_cell(tokens[t].replace("\n", "↵"), "font-weight: bold") for t in shown]
        rows.append(_row("action" if numbered else heading, words))
        for name, credit in values.items():
            fills = {t: f"background-color: {credit_colour(credit[t], scale)}" for t in shown}
            rows.append(_row(name, [_cell(signed(credit[t]), fills[t]) for t in shown]))
        lines.append(
            '<table style="border-collapse: collapse; table-layout: auto; margin: 0 0 6px 0; '
            f'background-color: white; color: {INK}; line-height: 17px">{"".join(rows)}</table>'
        )
    return f'<div class="credit-strip" style="overflow-x: auto">{"".join(lines)}</div>'


def _cell(text: str, style: str = "") -> str:
    return f'<td style="{_CELL}; border: 1px solid #dddddd; {style}">{escape(text)}</td>'


def _row(name: str, cells: list[str]) -> str:
    heading = f'<th scope="row" style="{_CELL}; font-weight: normal">{escape(name)}</th>'
    return f'<tr style="background-color: white; color: {INK}">{heading}{"".join(cells)}</tr>'


Credits = Mapping[str, Tensor]
