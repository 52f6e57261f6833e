"""Use the chapters as a student does: `course lab`, in a real Chromium."""

import os
import secrets
import shutil
import socket
import subprocess
import time

import pytest
from playwright.sync_api import expect
from support.browser import LEAST_CONTRAST
from support.commands import COURSE, ROOT
from support.lens import use_the_lenses

from course.delivery.authoring.build import targets
from course.delivery.authoring.rehearsals import write_rehearsals
from course.plumbing.browser import chromium
from course.plumbing.files import write_json

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)

PANEL = ".jp-NotebookPanel.under-test"
WIDGET = f"{PANEL} .widget-vbox"
CHAPTERS = [path.stem for path in sorted(ROOT.glob("solutions/[0-9]*.py"))]
LAB_SETTINGS = {
    # Draw every cell, even those that are scrolled out of view.
    "notebook-extension/tracker": {"windowingMode": "none"},
    "apputils-extension/themes": {"theme": "JupyterLab Dark"},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}


@pytest.fixture(scope="module")
def lab_url(tmp_path_factory):
    # Fresh copies, so that the test neither depends on a student's edits nor saves over them.
    root = tmp_path_factory.mktemp("course")
    shutil.copytree(ROOT / "solutions", root / "solutions")
    shutil.copytree(ROOT / "docs", root / "docs")
    for target in targets(root):
        if target.path.parent.name == "notebooks":
            write_json(target.path, target.wanted)
    write_rehearsals(root, root)  # At the tests' sizes, for the visit to every chapter.
    for name, settings in LAB_SETTINGS.items():
        write_json(root / f"settings/@jupyterlab/{name}.jupyterlab-settings", settings)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token = secrets.token_hex()
    environment = os.environ | {
        "JUPYTER_TOKEN": token,
        "JUPYTERLAB_SETTINGS_DIR": str(root / "settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(root / "workspaces"),
        "JUPYTER_DATA_DIR": str(root / "data"),
        "HF_HUB_OFFLINE": "1",
        "COURSE_PROFILE": "smoke",
    }
    options = ["--no-browser", "--ip=127.0.0.1", f"--port={port}", "--expose-app-in-browser"]
    with subprocess.Popen([*COURSE, "lab", *options], cwd=root, env=environment) as server:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if server.poll() is not None or probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/?token={token}"
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def page(lab_url):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.goto(lab_url)
        expect(page.locator(".jp-NotebookPanel h1").first).to_contain_text("00 · Start here")
        yield page


def command(page, name):
    page.evaluate(f"jupyterapp.commands.execute('{name}').then(() => 0)")


def open_notebook(page, path):
    """Bring it to the front and mark it, since the tabs behind it also count as visible."""
    page.evaluate(
        """async path => {
            const panel = await jupyterapp.commands.execute("docmanager:open", {path});
            document.querySelector(".under-test")?.classList.remove("under-test");
            panel.addClass("under-test");
        }""",
        path,
    )


def close_notebook(page):
    """Left open with no kernel, it would hang the next test that asked for it."""
    command(page, "notebook:shutdown-kernel")
    page.evaluate("jupyterapp.shell.currentWidget.dispose()")


def start_running_all(page, chapter, folder="notebooks"):
    open_notebook(page, f"{folder}/{chapter}.ipynb")
    expect(page.locator(f"{PANEL} h1").first).to_contain_text(chapter[:2])
    kernel = "jupyterapp.shell.currentWidget.sessionContext.session?.kernel"
    page.wait_for_function(f"{kernel}?.connectionStatus === 'connected'", timeout=60_000)
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")


def run_all(page, chapter, folder="notebooks"):
    start_running_all(page, chapter, folder)
    wait_for_the_last_cell(page)


def wait_for_the_last_cell(page):
    # A folded cell shows no prompt, so ask the notebook itself.
    cells = "[...jupyterapp.shell.currentWidget.model.cells].filter(cell => cell.type === 'code')"
    is_over = (
        "all => all.at(-1).executionCount && all.every(cell => cell.executionState === 'idle')"
    )
    page.wait_for_function(f"({is_over})({cells})", timeout=300_000)
    expect(
        page.locator(f"{PANEL} [data-mime-type='application/vnd.jupyter.stderr']")
    ).to_have_count(0)


@pytest.fixture(scope="module")
def first_chapter_has_run(page):
    run_all(page, CHAPTERS[0])


def test_every_interaction_with_the_lens_changes_what_is_shown(page, first_chapter_has_run):
    open_notebook(page, f"notebooks/{CHAPTERS[0]}.ipynb")
    lenses = page.locator(f"{PANEL} .cl")
    use_the_lenses(page, lenses)
    expect(page.locator(f"{PANEL} .jp-RenderedImage img").first).to_be_hidden()


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("skipped + 1", "`skipped` is not defined"),
        ("print((1)", "was never closed"),
        ("@checked\ndef expectd_reward(p, r): return p @ r", "probably `expected_reward`"),
    ],
)
def test_a_slip_gets_one_line_of_advice(page, first_chapter_has_run, code, advice):
    open_notebook(page, f"notebooks/{CHAPTERS[0]}.ipynb")
    cell = page.locator(f"{PANEL} .jp-CodeCell").last
    cell.locator(".cm-content").fill(code)
    page.keyboard.press("Control+Enter")
    expect(cell.locator(".jp-OutputArea")).to_contain_text(advice)
    assert len(cell.locator(".jp-OutputArea").inner_text().strip().splitlines()) == 1


def test_a_wrong_answer_gets_its_hint(page, first_chapter_has_run):
    open_notebook(page, f"notebooks/{CHAPTERS[0]}.ipynb")
    cell = page.locator(f"{PANEL} .jp-CodeCell", has_text="def expected_reward")
    expect(cell).to_contain_text("Not started.")
    for body, feedback in [("r.mean()", "Not yet."), ("(p * m).sum(1).exp() @ r", "Correct.")]:
        cell.locator(".cm-content").fill(f"@checked\ndef expected_reward(p, m, r): return {body}")
        page.keyboard.press("Control+Enter")
        expect(cell.locator(".jp-OutputArea")).to_contain_text(feedback)


def test_a_saved_chapter_shows_pictures_once_its_kernel_has_gone(page, first_chapter_has_run):
    path = f"notebooks/{CHAPTERS[0]}.ipynb"
    open_notebook(page, path)
    command(page, "docmanager:save")
    close_notebook(page)
    open_notebook(page, path)
    expect(page.locator(f"{PANEL} .jp-RenderedImage img").first).to_be_visible()
    expect(page.locator(PANEL).get_by_text("For the controls, run this cell")).to_be_visible()
    lost = page.locator(PANEL).get_by_text("model not found")
    expect(lost).to_have_count(4)
    assert not any(message.is_visible() for message in lost.all())
    page.locator(PANEL).get_by_role("link", name="Glossary").first.click()
    expect(page.locator(".jp-MarkdownViewer h1")).to_contain_text("Glossary")


@pytest.mark.weekly
def test_the_world_can_be_played_and_typed_text_stays_text(page):
    run_all(page, "10_why_agents_are_harder", "blank")
    game = page.locator(WIDGET, has_text="turns left")

    def type_in(command):
        game.get_by_label("or type one").fill(command)
        page.keyboard.press("Enter")

    type_in("  GO   West ")
    expect(game.locator("pre")).to_contain_text("kitchen")
    expect(game.locator("tr", has_text="true advantage")).to_contain_text("+0.")
    expect(game.get_by_label("or type one")).to_have_value("")
    type_in("<b id=x>hello</b>")
    expect(game.locator("pre")).to_contain_text("invalid command")
    expect(game).to_contain_text("<b id=x>hello</b>")
    expect(game.locator("#x")).to_have_count(0)
    game.get_by_label("Command").select_option(label="(start again)")
    expect(game).to_contain_text("20 turns left")
    close_notebook(page)


@pytest.mark.weekly
def test_a_click_on_the_map_opens_a_card(page):
    run_all(page, "14_the_map_and_the_arena", "blank")
    page.locator(f"{PANEL} .widget-gridbox").get_by_role("button", name="CriticSearch").click()
    expect(page.locator(WIDGET, has_text="Cost beyond GRPO")).to_contain_text("not built here")
    close_notebook(page)


@pytest.mark.parametrize(
    "chapter", [pytest.param(c, marks=[pytest.mark.weekly] * (c[:2] != "01")) for c in CHAPTERS]
)
def test_every_widget_responds_to_keys_and_can_be_read_in_the_dark(page, chapter):
    run_all(page, chapter, "blank")
    if chapter[:3] in ("04b", "05c"):  # They have no widgets.
        close_notebook(page)
        return
    live = page.locator(f"{PANEL} .course-live")
    expect(live.first).to_be_visible()
    pane = page.locator(f"{PANEL} .jp-WindowedPanel-outer").bounding_box()["height"]
    assert max(widget.bounding_box()["height"] for widget in live.all()) <= pane
    for widget in page.locator(WIDGET).all():
        view = widget.locator(".widget-html-content")
        before = view.inner_html()
        # A list with one entry cannot be moved.
        movable = ".noUi-handle, input[type=checkbox], select:has(option + option)"
        control = widget.locator(movable).first
        kind = control.evaluate("element => element.tagName")
        if kind == "SELECT":
            # JupyterLab takes the arrow keys for itself until Space has opened the list.
            arrow = "ArrowUp" if control.evaluate("s => s.selectedIndex") else "ArrowDown"
            control.focus()
            for key in ("Space", arrow, "Enter"):
                page.keyboard.press(key, delay=150)
        else:
            at_top = control.evaluate("handle => handle.ariaValueNow === handle.ariaValueMax")
            control.press("Space" if kind == "INPUT" else "ArrowLeft" if at_top else "ArrowRight")
        expect(view).not_to_have_js_property("innerHTML", before, timeout=20_000)
        expect(view.locator("figure")).to_be_visible()
    assert page.evaluate(LEAST_CONTRAST, f"{PANEL} :is(.widget-vbox, figure) *") > 4.5
    close_notebook(page)


def test_nbgraders_validate_button_is_absent(page):
    """It would report success on a chapter with every exercise wrong."""
    pytest.importorskip("nbgrader")
    expect(page.get_by_role("menuitem", name="Nbgrader")).to_be_visible()
    expect(page.locator(".jp-NotebookPanel-toolbar").first).to_be_attached()
    assert page.locator(".validate-button").count() == 0


@pytest.mark.weekly
def test_a_training_that_is_stopped_at_once_can_be_run_again(page):
    run_all(page, "04_grpo", "blank")
    cell = page.locator(f"{PANEL} .jp-CodeCell:has(.cm-content:visible)").last
    for steps, answer in ((10_000, "Stopped. Run this cell again"), (2, "steps: 2")):
        code = f"print('started', flush=True); print('steps:', len(train(0.2, 0.0, 1, {steps})))"
        cell.locator(".cm-content").fill(code)
        page.keyboard.press("Control+Enter")
        if steps > 2:
            expect(cell.locator(".jp-OutputArea")).to_contain_text("started")
            command(page, "notebook:interrupt-kernel")
        expect(cell.locator(".jp-OutputArea")).to_contain_text(answer)
    close_notebook(page)
