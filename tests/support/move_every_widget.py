"""A kernel runs this first, as its PYTHONSTARTUP. A cell then fails if its widget does not work."""

import torch

from course.views.explorer import Explorer, positions_of


def move_every_control(explorer):
    drawings = {explorer.view.value}
    with torch.random.fork_rng(devices=[]):  # The cells that follow must not be affected.
        for control in explorer.controls.values():
            start = control.value
            for name, value in [*positions_of(control), ("value", start)]:
                setattr(control, name, value)
                assert 'role="alert"' not in explorer.view.value, explorer.view.value
                drawings.add(explorer.view.value)
    assert len(drawings) > 1, f"No control changes this widget: {explorer.caption}"


def shown_and_moved(explorer, show=Explorer._ipython_display_):
    show(explorer)
    move_every_control(explorer)


Explorer._ipython_display_ = shown_and_moved
