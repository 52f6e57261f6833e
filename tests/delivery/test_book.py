"""The book and the slides, opened from the disk in a real Chromium that has no network."""

import shutil
from dataclasses import replace
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect
from support.browser import LEAST_CONTRAST
from support.commands import ROOT, course
from support.lens import use_the_lenses

from course.delivery.authoring.build import build
from course.plumbing.browser import chromium
from course.views import Lens
from course.views.lenses.scenes import Rollout, Scene, ShownEpisode

pytest.importorskip("myst_nb")
pytestmark = pytest.mark.slow

CHAPTERS = [path.stem for path in sorted(ROOT.glob("solutions/[0-9]*.py"))]
JUPYTERS_PANE = 647  # Pixels high, on a screen of 1366 × 768.
HEIGHTS = "widgets => widgets.map(widget => widget.offsetHeight)"
OVERFLOWING = "parts => parts.filter(p => p.scrollWidth > p.clientWidth + 1).map(p => p.innerText)"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("book") / "le livre d'été"
    built = course("book", "--out", folder, cwd=ROOT)
    assert (built.returncode, built.stderr) == (0, "")
    return folder


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """The test fails if the page asks for anything but files on the disk, or if a script fails."""
    page, faults = browser.new_page(offline=True, viewport={"width": 1280, "height": 720}), []
    # Search would like to fetch an excerpt of each result, which only a web server allows.
    page.on("requestfailed", lambda r: r.resource_type == "fetch" or faults.append(r.url))
    page.on("pageerror", lambda error: str(error) == "Failed to fetch" or faults.append(error))
    yield page
    page.close()
    assert faults == []


def test_every_link_leads_somewhere_and_every_figure_has_alt_text(site):
    pages = {p: BeautifulSoup(p.read_bytes(), "html.parser") for p in site.rglob("*.html")}
    ids = {path: {tag["id"] for tag in page.select("[id]")} | {""} for path, page in pages.items()}
    for path, page in pages.items():
        assert all(len(image.get("alt", "")) > 20 for image in page.select("img")), path
        for tag in page.select("[href], [src]"):
            url = urlsplit(tag.get("href") or tag.get("src") or "")
            if url.scheme:
                assert tag.name == "a" or url.scheme == "data", (path, url)
                continue
            target = (path.parent / unquote(url.path)).resolve() if url.path else path
            assert target.exists() and url.fragment in ids.get(target, {url.fragment}), (path, url)
    assert "course.credit.GRPO" in ids[site / "api/credit.html"]
    assert not any("Rubric.</" in str(page) or "0.0576" in page.text for page in pages.values())


@pytest.mark.weekly
def test_a_broken_link_stops_the_book(tmp_path):
    later_chapters = shutil.ignore_patterns("0[1-9]*_*", "[1-9][0-9]*_*")
    for name in ("docs", "teaching", "solutions"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=later_chapters)
    for name in ("LICENSE", "CHANGELOG.md"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "README.md").write_text("# Title\n\n[Gone](docs/setup.md#nowhere)\n", "utf-8")
    list(build(tmp_path))  # Its tour and its map have changed.
    built = course("book", cwd=tmp_path)
    assert built.returncode == 2 and "nowhere" in built.stderr


def test_search_finds_a_chapter(site, page):
    page.goto((site / "index.html").as_uri())
    page.get_by_placeholder("Search").fill("flattening")
    page.keyboard.press("Enter")
    expect(page.locator("#search-results")).to_contain_text("09 · SP³O")


def test_the_lens_responds_and_answers_are_folded(site, page):
    page.goto((site / "solutions/00_start_here.html").as_uri())
    lenses = page.locator(".cl")
    use_the_lenses(page, lenses)

    answer = page.get_by_text("The model almost always gets that step right")
    code = page.locator("pre", has_text="probabilities = totals.exp()")
    for folded, opener in [(answer, "Answer"), (code, "Show the answer")]:
        expect(folded).to_be_hidden()
        page.locator("summary", has=page.get_by_text(opener, exact=True)).last.press("Enter")
        expect(folded).to_be_visible()


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_a_chapter_in_the_dark_has_its_mathematics_and_widgets(site, page, chapter):
    page.emulate_media(color_scheme="dark")
    page.goto((site / f"solutions/{chapter}.html").as_uri())
    page.evaluate("Promise.all([window.MathJax?.startup.promise, widgetsReady]).then(() => 0)")
    assert page.locator("article mjx-container").count() == page.locator("article .math").count()
    assert page.locator("[data-mjx-error], g[fill=red]").count() == 0
    assert page.evaluate(LEAST_CONTRAST, ".cell_output *") > 4.5
    widgets = page.locator(".course-widget").all()
    assert widgets or page.locator(".cl").count() or "_lab_" in chapter
    assert page.locator(".course-lens").count() == page.locator(".cl").count()
    for widget in widgets:
        before = widget.locator(".view").inner_html()
        control = widget.locator("input, select:has(option + option)").first
        keys = ["Space"] if control.get_attribute("type") == "checkbox" else ["Home", "End"]
        after = [control.press(key) or widget.locator(".view").inner_html() for key in keys]
        assert set(after) != {before}

    page.set_viewport_size({"width": 1366, "height": 768})
    assert (
        max(page.locator(".cl, .course-widget").evaluate_all(HEIGHTS), default=0) <= JUPYTERS_PANE
    )
    page.set_viewport_size({"width": 375, "height": 667})
    assert page.locator(".cl-text, .course-widget .credit-strip").evaluate_all(OVERFLOWING) == []


def test_a_models_text_stays_text_in_a_lens_of_its_own(page, tmp_path):
    hostile = "</script><b id=x>$x$</b><!--"
    numbers, rollouts = [0.5, -0.5], {0: [Rollout(hostile, True, 1)]}
    completion = ShownEpisode(
        hostile, hostile, 1, True, [hostile, ""], {hostile: numbers}, numbers, numbers, 2
    )
    scene = Scene([replace(completion, seen={0: hostile}, rollouts=rollouts)] * 2, hostile + "!")
    Lens({hostile: scene, "": scene}, hostile, hostile).save(tmp_path / "lens.html")
    page.goto((tmp_path / "lens.html").as_uri())
    page.locator(".cl-text span").first.click()
    expect(page.locator(".cl-list").first).to_contain_text(hostile)
    assert page.locator("#x").count() == 0


@pytest.mark.parametrize(
    ("term", "chapter"), [("completion", "00 ·"), ("importance ratio", "04 ·"), ("PRM", "12 ·")]
)
def test_a_search_for_a_term_leads_first_to_the_chapter_that_teaches_it(site, page, term, chapter):
    page.goto(f"{(site / 'search.html').as_uri()}?q={term}")
    expect(page.locator("ul.search li > a").first).to_contain_text(chapter)
