import base64
import gzip
import json

import torch
from matplotlib.figure import Figure

from course.views import Line, Panel, credit_strip, figures, plot, table
from course.views.explorer import Explorer, choice, slider
from course.views.playback import MAX_DRAWINGS, record

HOSTILE = '<script>alert("x")</script>'


def test_text_stays_text():
    panel = Panel([Line("line", [0, 1], [0, 1])], "x", "y")
    for markup in (
        credit_strip([HOSTILE], {HOSTILE: torch.zeros(1)}),
        table([HOSTILE], [[HOSTILE]], HOSTILE).markup,
        plot(panel, caption=HOSTILE, alt=HOSTILE).markup,
    ):
        assert "<script" not in markup and "&lt;script&gt;" in markup


def test_an_error_while_drawing_is_shown():
    explorer = Explorer(lambda x: str(1 / x), "A caption.", x=slider("x", 1, 0, 1))
    explorer.controls["x"].value = 0
    assert "ZeroDivisionError" in explorer.view.value


def test_a_recording_thins_sliders_and_keeps_each_drawing_with_its_setting():
    controls = {"x": slider("x", 777, 0, 2000), "y": choice("y", [("one", 1), ("two", 2)], 1)}
    state = torch.get_rng_state()
    packed = record(lambda x, y: f"<b>{x}</b><i>{y + int(torch.rand(1))}</i>", controls)["packed"]
    found = json.loads(gzip.decompress(base64.b64decode(packed)))
    x, y = found["controls"]
    assert [x["stops"][i] for i in (0, x["start"], -1)] == ["0", "777", "2000"]
    assert y["stops"] == ["one", "two"] and len(found["drawings"]) <= MAX_DRAWINGS
    shown = ["".join(found["pieces"][i] for i in drawing) for drawing in found["drawings"]]
    assert shown == [f"<b>{a}</b><i>{b}</i>" for a in x["stops"] for b in (1, 2)]
    assert torch.equal(state, torch.get_rng_state())


def test_a_logarithmic_axis_fits_its_data():
    axes = Figure().subplots()
    figures._draw(axes, Panel([Line("line", [1, 2], [1, 1000])], "x", "y", log="y"))
    assert 0.1 < axes.get_ylim()[0] < 1
