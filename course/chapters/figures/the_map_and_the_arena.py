"""14 · Which method, and when? Its own figures and widgets."""

from collections.abc import Mapping
from html import escape

import ipywidgets
from IPython.display import display

from course.arena.english import Grade
from course.credit.survey import (
    FAMILIES,
    GRANULARITIES,
    READ,
    MapEntry,
    in_cell,
    load_map,
)
from course.views.explorer import Explorer, choice
from course.views.figures import Point, scatter
from course.views.pictures import Picture
from course.views.stills import is_static
from course.views.style import BLUE, INK, table_markup

_NO_FAMILY = "no family"
_BUILT, _NOT_BUILT = "#bfe0f5", "#eeeeee"


def _label(entry: MapEntry) -> str:
    return f"{entry.name} · {entry.chapter}" if entry.chapter else entry.name


def _card(entry: MapEntry) -> str:
    source = escape(f"{entry.title}. We read {READ.get(entry.read)}.")
    link = f'<a href="https://arxiv.org/abs/{escape(entry.arxiv)}" target="_blank">'
    cell = f"{entry.granularity}, {entry.family or _NO_FAMILY}, as placed by "
    facts = {
        "Idea": escape(entry.idea),
        "Needs": escape(entry.needs),
        "Cost beyond GRPO": escape(entry.cost),
        "Source": f"{link}arXiv {escape(entry.arxiv)}</a>, {source}"
        if entry.arxiv
        else escape(entry.title),
        "Chapter": escape(f"{entry.chapter}, as {entry.method}")
        if entry.chapter
        else "not built here",
        "Cell": escape(f"{cell}{'us' if entry.placed_by == 'us' else 'the survey'}. {entry.note}"),
    }
    lines = "".join(f"<div><b>{name}:</b> {fact}</div>" for name, fact in facts.items())
    style = f"max-width: 760px; line-height: 1.5; border-left: 4px solid {BLUE}; padding: 4px 10px"
    return f'<div style="{style}; margin: 8px 0"><big>{escape(entry.name)}</big>{lines}</div>'


class MethodMap(Explorer):
    """A button for each method, in its cell. Without a kernel it is a plain table."""

    def __init__(self, caption: str) -> None:
        self.entries = load_map()
        named = {entry.name: entry for entry in self.entries}
        names = sorted(named, key=str.casefold)
        picker = choice("Method", names, names.index("VinePPO"))
        super().__init__(lambda name: _card(named[name]), caption, name=picker)

    def _ipython_display_(self) -> None:
        header = ["", *(family or _NO_FAMILY for family in FAMILIES)]
        rows = {g: [in_cell(self.entries, g, family) for family in FAMILIES] for g in GRANULARITIES}
        if is_static():
            names = [[g, *(", ".join(map(_label, c)) for c in cells)] for g, cells in rows.items()]
            display({"text/html": table_markup(header, names), "text/plain": "<Map>"}, raw=True)
        else:
            parts = [self._heading(name) for name in header]
            for granularity, cells in rows.items():
                parts += [self._heading(granularity), *map(self._cell, cells)]
            columns = f"92px repeat({len(FAMILIES)}, minmax(120px, 1fr))"
            layout = ipywidgets.Layout(grid_template_columns=columns, max_width="1000px")
            display(ipywidgets.GridBox(parts, layout=layout))
        super()._ipython_display_()

    def _heading(self, text: str) -> ipywidgets.Label:
        return ipywidgets.Label(text, style={"font_weight": "bold", "font_size": "11px"})

    def _cell(self, entries: list[MapEntry]) -> ipywidgets.HBox:
        layout = {"flex_flow": "row wrap", "align_content": "flex-start", "padding": "2px"}
        buttons = [self._button(entry) for entry in entries]
        return ipywidgets.HBox(buttons, layout=layout | {"border": "1px solid #cccccc"})

    def _button(self, entry: MapEntry) -> ipywidgets.Button:
        colour = _BUILT if entry.chapter else _NOT_BUILT
        button = ipywidgets.Button(
            description=_label(entry),
            tooltip=entry.idea,
            layout={"width": "auto", "height": "22px", "padding": "0 4px", "margin": "1px"},
            style={"button_color": colour, "text_color": INK, "font_size": "12px"},
        )
        button.on_click(lambda _: setattr(self.controls["name"], "value", entry.name))
        return button


def credit_against_cost(grades: Mapping[str, Grade], finding: str) -> Picture:
    points = [Point(name, grade.cost, *grade.agreement) for name, grade in grades.items()]
    return scatter(
        {"": points},
        "tokens written or read (GRPO = 1)",
        "agreement on real text",
        f"{finding} Up and to the left is better. Fitting a critic or a PRM is not counted.",
        "; ".join(f"{point.label}: {point.y:.2f} at a cost of {point.x:.0f}" for point in points),
    )
