"""Record what a widget draws at each setting of its controls, so that a page can play it back."""

import base64
import gzip
import itertools
import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any
from urllib.parse import quote

import ipywidgets
import torch

PLAYBACK_FORMAT = 1
MAX_DRAWINGS = 1500
MAX_BYTES = 80_000


@dataclass(frozen=True)
class _Control:
    label: str
    kind: str  # The HTML input that stands for it: "select", "range" or "checkbox".
    stops: list[tuple[str, Any]]  # Each one's label and value.
    start: Any

    def thinned(self) -> "_Control":
        """Every other stop, but always both ends and the one at which it starts."""
        last = len(self.stops) - 1
        kept = [
            s for i, s in enumerate(self.stops) if i % 2 == 0 or i == last or s[1] == self.start
        ]
        return replace(self, stops=kept)


def record(draw: Callable[..., str], widgets: Mapping[str, Any]) -> dict[str, Any] | None:
    """Sliders lose stops until the recording is small. A widget that takes text has none."""
    if any(isinstance(widget, ipywidgets.Text) for widget in widgets.values()):
        return None
    controls = [_describe(widget) for widget in widgets.values()]

    @cache
    def drawing(*values: Any) -> str:
        with torch.random.fork_rng(devices=[]):  # The cells that follow must not be affected.
            return _with_plain_svg(draw(**dict(zip(widgets, values, strict=True))))

    while True:
        thinner = [c for c in controls if len(c.thinned().stops) < len(c.stops)]
        if math.prod(len(c.stops) for c in controls) <= MAX_DRAWINGS or not thinner:
            content = _pack(controls, drawing)
            if len(content) <= MAX_BYTES or not thinner:
                return {"format_version": PLAYBACK_FORMAT, "packed": content}
        finest = max(thinner, key=lambda c: (c.kind == "range", len(c.stops)))
        controls = [c.thinned() if c is finest else c for c in controls]


def _describe(widget: Any) -> _Control:
    if isinstance(widget, ipywidgets.Checkbox):
        return _Control(widget.description, "checkbox", [("", False), ("", True)], widget.value)
    if hasattr(widget, "options"):
        stops = [o if isinstance(o, tuple) else (str(o), o) for o in widget.options]
    else:
        count = round((widget.max - widget.min) / widget.step) + 1
        values = [round(widget.min + i * widget.step, 9) for i in range(count)]
        stops = [(f"{value:g}", value) for value in sorted({*values, widget.value})]
    kind = "select" if isinstance(widget, ipywidgets.Dropdown) else "range"
    return _Control(widget.description, kind, stops, widget.value)


def _pack(controls: list[_Control], drawing: Callable[..., str]) -> str:
    """Drawings share most of their tags, so each is stored as a list of numbered pieces."""
    pieces: dict[str, int] = {}
    values = [[value for _, value in control.stops] for control in controls]
    drawings = [
        [pieces.setdefault(piece, len(pieces)) for piece in re.split(r"(?=<[a-z])", drawing(*at))]
        for at in itertools.product(*values)
    ]
    described = [
        {
            "label": control.label,
            "kind": control.kind,
            "stops": [label for label, _ in control.stops],
            "start": own.index(control.start),
        }
        for control, own in zip(controls, values, strict=True)
    ]
    return packed({"controls": described, "pieces": list(pieces), "drawings": drawings})


def packed(content: object) -> str:
    text = json.dumps(content, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), mtime=0)).decode()


def _with_plain_svg(markup: str) -> str:
    """In base64, two drawings that are nearly the same would have no pieces in common."""

    def plain(found: re.Match[str]) -> str:
        return "svg+xml," + quote(base64.b64decode(found[1]), safe=" <>=/:,")

    return re.sub(r"svg\+xml;base64,([\w+/=]+)", plain, markup)
