"""Choose what goes on a chapter's slides. All the prose goes into the speaker's notes.

A slide shows equations, lists, tables, predictions, exercises, questions and figures, and the
paragraphs that open a section or define a term in bold type. Of the puzzle it shows everything.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from itertools import accumulate

from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbformat import NotebookNode

from course.delivery.authoring.links import LINKS_ID
from course.delivery.authoring.notebooks import ANSWER, BEGIN, without_answers
from course.delivery.publishing.parts import output_markup

LINES = 16  # Of text on a slide.
LINE_WIDTH = 78
LONGEST_OPENING = 240  # Characters of a paragraph or an item, cut at the end of a sentence.

_MARKDOWN = MarkdownIt("commonmark").enable("table").use(dollarmath_plugin)
_LINK_TO_A_FILE = re.compile(r"\[([^\]]+)\]\([^:)]+\.(?:md|ipynb)[^)]*\)")
_OBJECTIVES = re.compile(r"<details><summary>(By the end[^<]*)</summary>(.*?)</details>", re.DOTALL)
_SENTENCE_END = re.compile(r"(?:(?<=[.?!])|(?<=[.?!][)\"]))(?<!al\.)(?<!Dr\.)(?<!\b[A-Z]\.)\s+")


@dataclass
class Slide:
    title: str  # These are all HTML.
    parts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    lines: float = 0
    is_figure: bool = False


class _Deck:
    def __init__(self) -> None:
        self.slides: list[Slide] = []
        self.heading = ""
        self.break_here = True
        self.shows_everything = False
        self.owes_an_answer = False  # To a prediction: then the next thing printed is shown.
        self.just_printed = False

    def add(self, markup: str, lines: float, is_figure: bool = False) -> None:
        if self.break_here or self.slides[-1].lines + lines > LINES:
            self.slides.append(Slide(_MARKDOWN.renderInline(self.heading), is_figure=is_figure))
        self.break_here = False
        self.slides[-1].parts.append(markup)
        self.slides[-1].lines += lines

    def say(self, text: str, extra_lines: float = 0) -> None:
        shown = re.sub(r"\$\$.*?\$\$|\\[a-z]+|[$*`{}]", "", text, flags=re.DOTALL)
        self.add(_MARKDOWN.render(text), len(shown) // LINE_WIDTH + 1.4 + extra_lines)

    def show_code(self, text: str) -> None:
        self.add(f"<pre>{escape(text.rstrip())}</pre>", 0.7 * len(text.splitlines()) + 1)


def outline(notebook: NotebookNode) -> list[Slide]:
    deck = _Deck()
    for cell in notebook.cells:
        if cell.id == LINKS_ID:
            continue
        if cell.cell_type == "markdown" and cell.source.startswith(ANSWER):
            deck.slides[-1].notes.append(_MARKDOWN.render(cell.source))
        elif cell.cell_type == "markdown":
            prose = _OBJECTIVES.sub(r"\1\2", cell.source.replace(notebook.cells[-1].source, ""))
            prose = re.sub(r"<details>.*?</details>", "", prose, flags=re.DOTALL)
            _add_prose(deck, _LINK_TO_A_FILE.sub(r"\1", prose))  # A deck may be copied alone.
        elif BEGIN in cell.source:
            deck.show_code(
                without_answers(cell).removeprefix("@checked\n").split("\n    # YOUR")[0]
            )
            deck.break_here, deck.shows_everything = True, False
        else:
            _add_outputs(deck, cell)
    return deck.slides


def _add_outputs(deck: _Deck, cell: NotebookNode) -> None:
    for output in cell.outputs:
        if markup := output_markup(output):
            markup = markup.replace("<details>", "<details open>")  # The course map.
            too_tall = "<img" in markup and markup.count("<table") > 1
            for part in ("picture-only", "numbers-only") if too_tall else ("whole",):
                deck.break_here, deck.just_printed = True, False
                deck.add(f'<div class="{part}">{markup}</div>', LINES, is_figure=True)
        elif output.output_type == "stream" and (deck.shows_everything or deck.owes_an_answer):
            deck.show_code(output.text)
            deck.just_printed = True
    if cell.outputs:
        deck.owes_an_answer = False


def _blocks(source: str) -> Iterator[tuple[str, str]]:
    """Each paragraph, list, table, heading or equation, with its own Markdown."""
    lines = source.splitlines()
    for token in _MARKDOWN.parse(source):
        if token.level == 0 and token.map:
            yield token.type.removesuffix("_open"), "\n".join(lines[slice(*token.map)]).strip()


def _sentences(paragraph: str) -> list[str]:
    found: list[str] = []
    for piece in _SENTENCE_END.split(paragraph.replace("\n", " ")):
        # A full stop inside a formula or an emphasis does not end the sentence.
        if found and any(found[-1].count(mark) % 2 for mark in ("$", "**", "`")):
            found[-1] += " " + piece
        else:
            found.append(piece)
    return found


def _add_prose(deck: _Deck, source: str) -> None:
    blocks, notes = list(_blocks(source)), []
    kinds = ["", *(kind for kind, _ in blocks), ""]
    for i, (kind, text) in enumerate(blocks):
        before, after = kinds[i], kinds[i + 2]
        if kind == "heading":
            _begin_section(deck, text)
        elif kind == "paragraph":
            _add_paragraph(deck, text, before, after)
        elif kind == "math_block":
            deck.say(text, extra_lines=1.2)
        elif kind == "table":
            _add_table(deck, text)
        elif kind.endswith("list"):
            _add_list(deck, text)
        elif kind == "fence":
            deck.show_code("\n".join(text.splitlines()[1:-1]))
        if kind != "heading":
            notes.append(_MARKDOWN.render(text))
        if not deck.break_here or after in ("heading", ""):
            deck.slides[-1].notes += notes
            notes = []


def _begin_section(deck: _Deck, text: str) -> None:
    title = text.lstrip("# ")
    deck.shows_everything = title.startswith(("A puzzle", "Exercise", "Question", "A question"))
    if title.startswith("Exercise"):  # If there is room, beside the equation that it asks for.
        deck.break_here |= deck.slides[-1].lines > LINES - 5
        deck.add(f"<h3>{_MARKDOWN.renderInline(title)}</h3>", 1.4)
        return
    deck.break_here, deck.heading = True, title
    if text.startswith("# "):
        deck.add("", LINES)


def _opening(sentences: list[str]) -> list[str]:
    """Always from the start, since a sentence from the middle may make no sense alone."""
    lengths = accumulate(map(len, sentences))
    return sentences[: max(1, sum(length <= LONGEST_OPENING for length in lengths))]


def _add_paragraph(deck: _Deck, text: str, before: str, after: str) -> None:
    sentences = _sentences(text)
    leads_in = after == "math_block" or (after != "paragraph" and text.endswith(":"))
    follows_on = before in ("math_block", "heading") or deck.just_printed
    asks = "**Predict" in text
    if not (deck.shows_everything or leads_in or asks):
        through_bold = max((i + 1 for i, s in enumerate(sentences) if "**" in s), default=0)
        sentences = sentences[: max(through_bold, len(_opening(sentences)) * follows_on)]
    if leads_in and deck.slides[-1].lines + len(text) / LINE_WIDTH > LINES - (
        4 if after == "math_block" else 9
    ):
        deck.break_here = True  # Do not part an equation or a list from its lead-in.
    if sentences:
        deck.say(" ".join(sentences))
    deck.just_printed = False
    if asks:
        deck.break_here = deck.owes_an_answer = True  # The answer must not share the slide.


def _add_list(deck: _Deck, text: str) -> None:
    for item in re.split(r"\n(?=- |\d+\. )", text):
        marker, words = item.split(" ", 1)
        deck.say(" ".join([marker, *_opening(_sentences(words))]))


def _add_table(deck: _Deck, text: str) -> None:
    heading, rule, *rows = text.splitlines()
    heights = [0.4 + 0.8 * (len(row) // 95 + 1) for row in rows]
    pages = -int(-sum(heights) // (LINES - 1.5))
    size = -(-len(rows) // pages)
    for first in range(0, len(rows), size):
        markup = _MARKDOWN.render("\n".join([heading, rule, *rows[first : first + size]]))
        deck.add(markup, 1.5 + sum(heights[first : first + size]))
