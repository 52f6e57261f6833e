"""The chapters' own widgets. `support/move_every_widget.py` moves them all, in their notebooks."""

import ipywidgets
import torch

from course.chapters.figures import the_map_and_the_arena as method_map
from course.chapters.figures.policy_gradient import one_update
from course.chapters.gathering import all_exercises
from course.credit.survey import load_map


def test_a_click_shows_the_methods_card(monkeypatch):
    shown = []
    monkeypatch.delenv("COURSE_STATIC", raising=False)
    monkeypatch.setattr(method_map, "display", shown.append)
    widget = method_map.MethodMap("A caption.")
    widget._ipython_display_()
    cells = [cell for cell in shown[0].children if isinstance(cell, ipywidgets.HBox)]
    buttons = {button.description: button for cell in cells for button in cell.children}
    assert len(buttons) == len(load_map())
    buttons["CARL"].click()
    assert "2512.04949" in widget.view.value and "not built here" in widget.view.value
    buttons["GiGPO · 11"].click()
    assert "11, as gigpo" in widget.view.value


def test_a_widget_uses_the_function_that_it_is_given():
    right = one_update(all_exercises()["score"].solution)
    idle = one_update(lambda logits, action: torch.zeros(2))
    assert "left, after: 0.599" in right.view.value and "left, after: 0.500" in idle.view.value
