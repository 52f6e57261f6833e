"""`course slides`: a reveal.js deck for each chapter, with everything that it needs beside it."""

import re
from collections.abc import Sequence
from html import escape
from pathlib import Path

from course.chapters.contents import Chapter, read_contents
from course.delivery.publishing.decks import Slide, read_deck
from course.delivery.publishing.parts import (
    MATHJAX,
    STATIC,
    copy_scripts,
    installed_file,
    prepare_folder,
    solved_chapters,
)
from course.errors import CourseError
from course.plumbing.browser import chromium
from course.plumbing.files import write_atomically

_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>{title}</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
{styles}</head><body>{body}</body></html>
"""
_STYLES = ("reveal.css", "outputs.css", "lens.css", "slides.css")
_SCRIPTS = ("reveal.js", "notes.js", "lens.js", "playback.js", "slides.js", MATHJAX)


def build_slides(
    root: Path, folder: Path, chapters: Sequence[str] = (), handouts: bool = True
) -> Path:
    """Return the page that lists the decks. With `handouts`, each also gets a PDF."""
    decks = {
        name: read_deck((root / f"solutions/{name}.py").read_text("utf-8-sig"), notebook, name)
        for name, notebook in solved_chapters(root, chapters).items()
    }
    prepare_folder(folder)
    reveal = installed_file("sphinx-revealjs", "sphinx_revealjs/_static/revealjs")
    theirs = ("dist/reveal.js", "dist/reveal.css", "plugin/notes/notes.js", "LICENSE")
    ours = (STATIC / "slides.js", STATIC / "slides.css")
    copy_scripts(folder / "static", *(reveal / name for name in theirs), *ours)
    styles = "".join(f'<link rel="stylesheet" href="static/{name}">' for name in _STYLES)
    scripts = "".join(f'<script src="static/{name}"></script>' for name in _SCRIPTS)
    for chapter in (chapter for chapter in read_contents(root) if decks.get(chapter.stem)):
        cover = _cover(chapter, (folder.parent / "solutions" / f"{chapter.stem}.html").exists())
        sections = "\n".join([cover, *map(_section, decks[chapter.stem])])
        body = f'<div class="reveal"><div class="slides">{sections}</div></div>{scripts}'
        page = _PAGE.format(title=escape(chapter.name), styles=styles, body=body)
        write_atomically(folder / f"{chapter.stem}.html", page)

    if handouts:
        try:
            _print([folder / f"{name}.html" for name, slides in decks.items() if slides])
        except CourseError as error:  # The decks themselves need no browser.
            print(f"No PDF handouts were made. {error}")

    links = ""
    for path in sorted(folder.glob("[0-9][0-9]*_*.html")):
        [title] = re.findall("<title>(.*?)</title>", path.read_text("utf-8"))[:1]
        handout = f' · <a href="{path.stem}.pdf">PDF</a>' * path.with_suffix(".pdf").exists()
        links += f'<p><a href="{path.name}">{title}</a>{handout}</p>'
    keys = "<p>Arrows move, Esc gives an overview, F fills the screen and S opens the notes.</p>"
    body = f'<main style="font: 18px sans-serif; margin: 2em"><h1>Slides</h1>{keys}{links}</main>'
    write_atomically(folder / "index.html", _PAGE.format(title="Slides", styles="", body=body))
    return folder / "index.html"


def _print(decks: Sequence[Path]) -> None:
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 905})
        for deck in decks:
            page.goto(f"{deck.resolve().as_uri()}?print-pdf")
            page.wait_for_function("window.isTypeset")
            handout = page.pdf(prefer_css_page_size=True, print_background=True)
            write_atomically(deck.with_suffix(".pdf"), handout)


def _cover(chapter: Chapter, is_in_a_book: bool) -> str:
    question = f"<p>{escape(chapter.question)}</p>"
    links = ['<a href="index.html">All slides</a>']
    links += [f'<a href="../solutions/{chapter.stem}.html">The chapter</a>'] * is_in_a_book
    question += f"<p>{' '.join(links)}</p>"
    return f'<section class="cover"><h1>{escape(chapter.name)}</h1>{question}</section>'


def _section(slide: Slide) -> str:
    first, *later = slide.stages
    content = first + "".join(f'<div class="fragment">{stage}</div>' for stage in later)
    notes = f'<aside class="notes">{slide.notes}</aside>'
    return f'<section><h2>{slide.title}</h2><div class="content">{content}</div>{notes}</section>'
