"""Figures and widgets. No method's logic lives here."""

from course.views.diagrams import diagram
from course.views.explorer import Explorer
from course.views.figures import Line, Panel, band, each_run, plot, training_curves
from course.views.lenses.english import in_english
from course.views.lenses.lens import Lens, lens
from course.views.lenses.sources import scene
from course.views.strips import credit_strip
from course.views.style import Html, captioned, table
from course.views.world import turn_lens

__all__ = [
    "Explorer",
    "Html",
    "Lens",
    "Line",
    "Panel",
    "band",
    "captioned",
    "credit_strip",
    "diagram",
    "each_run",
    "in_english",
    "lens",
    "plot",
    "scene",
    "table",
    "training_curves",
    "turn_lens",
]
