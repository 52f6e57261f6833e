"""Every interaction with chapter 00's lenses, for JupyterLab and for the book alike."""

from playwright.sync_api import expect

MISTAKE = 8  # The result of step b).


def tints(panel):
    return panel.locator(".cl-text span").evaluate_all("s => s.map(e => e.style.backgroundColor)")


def use_the_lenses(page, lenses):
    expect(lenses).to_have_count(3)
    in_english, first, second = lenses.all()
    expect(in_english.locator(".cl-curve svg")).to_be_visible()
    for token in in_english.locator(".cl-panel").last.locator(".cl-text span").all()[::20]:
        token.click()
        expect(in_english.locator(".cl-rollouts")).to_contain_text("of 32 rollouts succeed")

    mistake = first.locator(".cl-panel").last.locator(".cl-text span").nth(MISTAKE)
    mistake.hover()
    expect(first.locator(".cl-readout")).to_contain_text("true (near-exact) −0.")
    mistake.click()
    expect(first.locator(".cl-rollouts")).to_contain_text("After it: 0 of 8 rollouts succeed")
    expect(first.locator(".cl-list").first).to_contain_text("✓")
    page.keyboard.press("ArrowRight")
    expect(first.locator(".cl-readout")).to_contain_text("“↵”")
    first.get_by_role("group", name="Episode").get_by_text("all").click()
    expect(first.locator(".cl-panel")).to_have_count(8)

    method, truth = second.locator(".cl-panel").first, second.locator(".cl-panel").last
    assert len(set(tints(method))) == 1 and tints(truth)[MISTAKE].startswith("rgba(240")
    second.get_by_role("button", name="oracle").click()
    assert tints(method) == tints(truth)
    expect(second.locator(".cl-gap")).to_contain_text("100% for oracle")
    second.get_by_role("slider").fill("8")
    expect(second.locator(".cl-gap")).to_contain_text("Reward 1")
    assert tints(truth)[MISTAKE].startswith("rgba(70")
