"""How quickly the lens answers in a browser, on a completion of 2,000 tokens."""

from statistics import median

import torch

from course.cli.bench.timing import Row, row
from course.plumbing.browser import chromium
from course.views.lenses.lens import Lens
from course.views.lenses.scenes import Scene, ShownEpisode

TOKENS, LIMIT, REPEATS = 2000, 50.0, 21
# From the event until the browser has drawn the next frame, in milliseconds.
_TIMED = """async ([selector, kind, i]) => {
    await new Promise(requestAnimationFrame);
    await new Promise(setTimeout);
    const targets = document.querySelectorAll(selector), started = performance.now();
    targets[i].dispatchEvent(new PointerEvent(kind, { bubbles: true }));
    await new Promise(requestAnimationFrame);
    await new Promise(setTimeout);
    return performance.now() - started;
}"""


def long_lens() -> Lens:
    *credits, truth = torch.randn(4, TOKENS, generator=torch.Generator().manual_seed(0)).tolist()
    pieces = [" word" if t % 25 else "\n" for t in range(1, TOKENS + 1)]
    named = dict(zip("ABC", credits, strict=True))
    completion = ShownEpisode("1", "A prompt", 0, False, pieces, named, truth, truth, TOKENS)
    return Lens({"": Scene([completion], "true")}, "Random credit.")


def bench_lens() -> list[Row]:
    moves = {
        "switching method": [["[role=group] button", "click", 1 + i % 2] for i in range(REPEATS)],
        "hovering": [[".cl-text span", "pointerover", i] for i in range(REPEATS)],
    }
    with chromium() as browser:
        page = browser.new_page()
        page.set_content(long_lens().page())
        times = {name: [page.evaluate(_TIMED, m) for m in each] for name, each in moves.items()}
    return [row(f"lens, {name}", LIMIT, median(found), 1, "ms") for name, found in times.items()]
