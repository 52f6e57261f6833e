"""Figures and widgets. No method's logic lives here."""

from course.views.explorer import Explorer
from course.views.figures import Line, Panel, band, each_run, heat_maps, plot
from course.views.lens import credit_strip, lens
from course.views.style import Html, table

__all__ = [
    "Explorer",
    "Html",
    "Line",
    "Panel",
    "band",
    "credit_strip",
    "each_run",
    "heat_maps",
    "lens",
    "plot",
    "table",
]
