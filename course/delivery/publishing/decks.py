"""Read the slides that end a chapter's source. docs/maintaining.md describes how to write them."""

import re
from dataclasses import dataclass
from html import escape, unescape

from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbformat import NotebookNode

from course.chapters.contents import SLIDES
from course.delivery.publishing.parts import output_markup
from course.errors import CourseError

_MARKDOWN = MarkdownIt("commonmark").enable("table").use(dollarmath_plugin)
_PAUSE = re.compile(r"^\. \. \.$", re.MULTILINE)
_NOTES = re.compile(r"^Notes:", re.MULTILINE)
_OUTPUT = re.compile(r"^!\[(.+)\]\(\)$", re.MULTILINE)
_CAPTION = re.compile(r"<figcaption[^>]*>(.*?)</figcaption>", re.DOTALL)


@dataclass(frozen=True)
class Slide:
    title: str  # These are all HTML.
    stages: list[str]  # Each after the first appears at a key press.
    notes: str


@dataclass(frozen=True)
class Output:
    words: str  # A figure's caption, or what a cell printed.
    markup: str


def outputs_of(notebook: NotebookNode) -> list[Output]:
    found = []
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        if output.output_type == "stream":
            found.append(Output(output.text, f"<pre>{escape(output.text.rstrip())}</pre>"))
        elif (markup := output_markup(output)) and (caption := _CAPTION.search(markup)):
            found.append(Output(unescape(re.sub("<.*?>", "", caption[1])), markup))
    return found


def read_deck(source: str, notebook: NotebookNode, name: str) -> list[Slide]:
    """Empty if the chapter has none. Figures come from its executed `notebook`."""
    if not (block := SLIDES.search(source)):
        return []
    text, outputs = re.sub(r"^# ?", "", block[1], flags=re.MULTILINE), outputs_of(notebook)
    stray, *slides = re.split(r"^## ", text, flags=re.MULTILINE)
    if stray.strip():
        raise CourseError(f"The slides of {name} must begin with a title, as in '# ## A claim'.")
    return [_slide(slide, outputs, name) for slide in slides]


def _slide(text: str, outputs: list[Output], name: str) -> Slide:
    title, _, rest = text.partition("\n")
    body, *notes = _NOTES.split(rest, maxsplit=1)
    stages, captions = [], []
    for stage in _PAUSE.split(body):
        parts = _OUTPUT.split(stage)  # Markdown, and between its pieces the words of an output.
        shown = [_find(words, outputs, f"slide '{title}' of {name}") for words in parts[1::2]]
        parts[::2], parts[1::2] = map(_MARKDOWN.render, parts[::2]), (o.markup for o in shown)
        stages.append("".join(parts))
        captions += [f"<p>{escape(o.words)}</p>" for o in shown if "<figcaption" in o.markup]
    spoken = _MARKDOWN.render("".join(notes).strip()) + "".join(captions)
    return Slide(_MARKDOWN.renderInline(title), stages, spoken)


def _find(words: str, outputs: list[Output], place: str) -> Output:
    found = [output for output in outputs if words in output.words]
    if len(found) != 1:
        raise CourseError(
            f"The {place} asks for the output that says '{words}', and {len(found)} do. "
            "Quote words that only one caption or printout has."
        )
    return found[0]
