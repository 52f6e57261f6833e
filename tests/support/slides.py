"""Measure a deck in a browser of 1280 × 720."""

from pathlib import Path

MEASURE = Path(__file__).with_name("measure_slides.js").read_text("utf-8")


def faults(page):
    page.wait_for_function("Reveal.isReady()")
    return [slide for slide in page.evaluate(MEASURE) if slide["overflows"] or slide["type"] < 20]
