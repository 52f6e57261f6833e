"""The course's one loop, from prompt to update. A method changes only the yellow parts."""

import textwrap
from collections.abc import Mapping

from course.views.diagrams.canvas import CHANGED, Canvas

HEIGHT = 21
STAGES = {
    "Prompt": "a problem from the task",
    "Sample": "the policy writes a group of completions",
    "Reward": "one number for each completion",
    "Credit": "one number for each token",
    "Loss": "credit times log-probability",
    "Update": "one step of Adam",
}
_GAP, _SIZE, _ROW = 16.6, (14.6, 11.0), 12.5


def draw_loop(canvas: Canvas, changes: Mapping[str, str]) -> None:
    places = [8.5 + _GAP * i for i in range(len(STAGES))]
    for x, (stage, usual) in zip(places, STAGES.items(), strict=True):
        is_changed = stage in changes
        canvas.box((x, _ROW), _SIZE, fill=CHANGED if is_changed else "white", bold=is_changed)
        canvas.text((x, _ROW - 3.9), stage, weight="bold", size=11)
        canvas.text((x, _ROW + 1.4), textwrap.fill(changes.get(stage, usual), 15))
    for x in places[:-1]:
        canvas.arrow((x + _SIZE[0] / 2, _ROW), (x + _GAP - _SIZE[0] / 2, _ROW))
    top = _ROW - _SIZE[1] / 2
    canvas.line((places[-1], top), (places[-1], 3.5), (places[1], 3.5))
    canvas.arrow((places[1], 3.5), (places[1], top))
    canvas.text(((places[1] + places[-1]) / 2, 1.8), "the policy's new weights")
