"""The decks, in a real Chromium of 1280 × 720 that has no network."""

import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output
from playwright.sync_api import expect
from support.commands import ROOT
from support.slides import faults

from course.delivery.publishing.decks import read_deck
from course.delivery.publishing.slides import build_slides
from course.errors import CourseError
from course.plumbing.browser import chromium

pytest.importorskip("myst_nb")

CHAPTERS = [path.stem for path in sorted(ROOT.glob("solutions/[0-9]*.py"))]
PRINTED = [new_output("stream", text=text) for text in ("one <b>", "one more")]
NOTEBOOK = new_notebook(cells=[new_code_cell(outputs=PRINTED)])


def deck_of(*lines):
    return read_deck("".join(f"# {x}\n" for x in ("/// slides", *lines, "///")), NOTEBOOK, "it")


def test_a_slide_has_stages_outputs_and_notes():
    [slide] = deck_of("## A *claim*", "Why?", ". . .", "![<b>]()", "Notes: Say $x$.")
    assert slide.title == "A <em>claim</em>" and 'class="math inline">x<' in slide.notes
    assert slide.stages == ["<p>Why?</p>\n", "<pre>one &lt;b&gt;</pre>"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (("## A claim", "![one]()"), "slide 'A claim' of it .* 'one', and 2 do"),
        (("## A claim", "![two]()"), "and 0 do"),
        (("No title",), "must begin with a title"),
    ],
)
def test_a_fault_in_a_deck_is_named(lines, message):
    with pytest.raises(CourseError, match=message):
        deck_of(*lines)


@pytest.fixture(scope="module")
def decks(tmp_path_factory):
    folder = build_slides(ROOT, tmp_path_factory.mktemp("slides"), handouts=False).parent
    with chromium() as browser:
        yield folder, browser


@pytest.fixture
def opened(decks):
    folder, browser = decks
    context, errors = browser.new_context(offline=True, viewport={"width": 1280, "height": 720}), []
    context.on("weberror", lambda error: errors.append(error.error))

    def opened(chapter, showing=None):
        page = context.new_page()
        page.goto((folder / f"{chapter}.html").as_uri())
        page.wait_for_function("Reveal.isReady()")
        if showing:
            place = "s => Reveal.getSlides().findIndex((slide) => slide.querySelector(s))"
            page.evaluate("i => Reveal.slide(i)", page.evaluate(place, showing))
        return page

    yield opened
    context.close()
    assert errors == []


@pytest.mark.slow
@pytest.mark.parametrize("chapter", CHAPTERS)
def test_every_slide_fits_and_no_type_is_under_20_pixels(opened, chapter):
    page = opened(chapter)
    assert 9 <= page.evaluate("Reveal.getTotalSlides()") <= 25
    assert page.locator(".math > svg").count() == page.locator(".math").count()
    assert page.locator("[data-mjx-error], g[fill=red]").count() == 0
    assert faults(page) == []


@pytest.mark.slow
@pytest.mark.parametrize("key", ["PageDown", "ArrowRight", "Space"])
@pytest.mark.parametrize("part", [".course-widget input", ".cl-text span"])
def test_the_keys_still_turn_the_page_after_a_widget_is_clicked(opened, part, key):
    page = opened("07_vineppo", showing=part)
    page.locator(f".present {part}").first.click()
    before, value = (
        page.evaluate("Reveal.getIndices().h"),
        page.locator("input").first.input_value(),
    )
    page.keyboard.press(key)
    assert page.evaluate("Reveal.getIndices().h") == before + 1
    assert page.locator("input").first.input_value() == value


@pytest.mark.slow
def test_the_speakers_widgets_drive_the_projector_and_the_notes_are_typeset(opened):
    page = opened("07_vineppo", showing=".notes .math")
    with page.expect_popup() as popup:
        page.keyboard.press("s")
    speaker = popup.value
    expect(speaker.locator(".speaker-controls-notes svg").first).to_be_visible(timeout=30_000)
    copy, view = speaker.frame_locator("#current-slide iframe"), page.locator(".view").first
    page.evaluate("Reveal.slide(Reveal.getIndices().h + 1)")
    before = view.inner_html()
    copy.locator(".present .course-widget input").first.press("End")
    expect(page.locator(".course-widget input").first).not_to_have_value("2")
    assert view.inner_html() != before
    page.evaluate("Reveal.slide(Reveal.getIndices().h + 1)")
    copy.locator(".present button", has_text="GRPO").click()
    expect(page.locator(".present button", has_text="GRPO")).to_have_attribute(
        "aria-pressed", "true"
    )
