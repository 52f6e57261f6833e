"""One look for every figure: the Okabe-Ito colours, which colour-blind readers can tell apart."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

BLUE, ORANGE, GREEN, PINK, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#56B4E9"
INK, GREY = "#222222", "#777777"
# By convention broadcast credit comes first, in orange, and the truth second, in blue.
PALETTE = (ORANGE, BLUE, GREEN, PINK, SKY, GREY)


@dataclass(frozen=True, repr=False)
class Html:
    """Markup that a notebook displays. Whoever builds it escapes any text inside."""

    markup: str
    description: str

    def _repr_html_(self) -> str:
        return self.markup

    def __repr__(self) -> str:
        return f"<{self.description}>"


def as_markup(text: str) -> str:
    """Escape text, and set whatever is between backticks as code."""
    return re.sub(r"`([^`]*)`", r"<code>\1</code>", escape(text))


def captioned(markup: str, caption: str) -> Html:
    """The caption's first sentence, which should state the finding, is set in bold."""
    finding, stop, rest = as_markup(caption).partition(". ")
    style = "max-width: 760px; line-height: 1.5"
    words = f'<figcaption style="{style}"><b>{finding}{stop}</b>{rest}</figcaption>'
    return Html(f'<figure style="margin: 4px 0">{markup}{words}</figure>', caption)


def image(content: bytes, mime: str, alt: str, width: int) -> str:
    source = f"data:{mime};base64,{base64.b64encode(content).decode()}"
    return f'<img src="{source}" alt="{escape(alt)}" width="{width}" style="max-width: 100%">'


def credit_colour(value: float, scale: float) -> str:
    """White at zero, deepening to blue for credit and orange for blame. Dark text stays legible."""
    strength = min(1.0, abs(value) / scale) ** 0.7  # So that modest credit still shows.
    deepest = (70, 160, 220) if value > 0 else (240, 130, 50)
    return "#" + "".join(f"{round(255 + (c - 255) * strength):02x}" for c in deepest)


def signed(value: float) -> str:
    return "0" if abs(value) < 0.005 else f"{value:+.2f}".replace("-", "−")


def table(header: list[str], rows: Sequence[Sequence[object]], caption: str) -> Html:
    return captioned(table_markup(header, rows), caption)


def table_markup(header: list[str], rows: Sequence[Sequence[object]]) -> str:
    def line(cells: Sequence[object], tag: str) -> str:
        texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
        opening = f'<{tag} style="text-align: left; padding-right: 14px">'
        return f"<tr>{''.join(f'{opening}{escape(text)}</{tag}>' for text in texts)}</tr>"

    body = "".join(line(row, "td") for row in rows)
    head = f'<table style="margin-left: 0"><thead>{line(header, "th")}</thead>'
    return f"{head}<tbody>{body}</tbody></table>"


_PAGE_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1000px; margin: 2em auto; padding: 0 1em;
       color: #222; background: white }
table { border-collapse: collapse; font-size: 13px }
figure { overflow-x: auto; padding-bottom: 1em } h3 { margin-bottom: 0 }
th, td { border-bottom: 1px solid #ddd; padding: 3px 0; vertical-align: top }
summary { cursor: pointer; font-weight: bold; padding: 4px 0 }
"""
_PHONES = '<meta name="viewport" content="width=device-width, initial-scale=1">'


def whole_page(title: str, body: str) -> str:
    head = (
        f'<meta charset="utf-8">{_PHONES}<title>{escape(title)}</title><style>{_PAGE_STYLE}</style>'
    )
    body = f"<h1>{escape(title)}</h1>{body}"
    return f'<!doctype html>\n<html lang="en"><head>{head}</head><body>{body}</body></html>\n'
