"""The text world on the page: a plan of the house, and the credit of each turn."""

from collections.abc import Mapping
from html import escape

from torch import Tensor

from course.tasks import Layout
from course.views.strips import credit_strip
from course.views.style import GREY, INK, Html, captioned

TURNS_PER_LINE = 10
LONGEST_SHOWN = 24  # Characters of a typed command.


def plan_markup(layout: Layout, room: int) -> str:
    """The rooms from west to east, as they are at the start, with the agent in `room`."""
    cells = []
    for i, (name, container) in enumerate(zip(layout.rooms, layout.containers, strict=True)):
        holds = {layout.key_room: ", with the key", layout.locked_room: f", with the {layout.item}"}
        lines = [f"<b>{escape(name)}</b>", escape(container + holds.get(i, ""))]
        lines += [escape(f"the {layout.item} belongs here")] * (i == layout.destination)
        lines += ["rubbish chute"] * (i == layout.chute_room)
        lines += ["behind the door"] * (i == layout.locked_room) + ["<b>● you</b>"] * (i == room)
        border = f"4px double {INK}" if i == layout.locked_room else f"1px solid {GREY}"
        style = f"border: {border}; padding: 4px 10px; flex: 1; max-width: 160px"
        cells.append(f'<div style="{style}">{"<br>".join(lines)}</div>')
    ordered = "".join(cells if layout.inwards == "east" else cells[::-1])
    side = '<div style="align-self: center; padding: 0 6px">{}</div>'.format
    return (
        f'<div style="display: flex; line-height: 1.4">{side("west")}{ordered}{side("east")}</div>'
    )


def plan(layout: Layout, caption: str) -> Html:
    return captioned(plan_markup(layout, layout.start), caption)


def turn_strip(commands: list[str], credits: Mapping[str, Tensor], scale: float = 0.5) -> str:
    shown = [c if len(c) <= LONGEST_SHOWN else c[:LONGEST_SHOWN] + "…" for c in commands]
    return credit_strip(shown, credits, scale, numbered=True, per_line=TURNS_PER_LINE)


def turn_lens(
    commands: list[str], credits: Mapping[str, Tensor], caption: str, scale: float = 0.5
) -> Html:
    """The credit lens with one column for each turn."""
    return captioned(turn_strip(commands, credits, scale), caption)
